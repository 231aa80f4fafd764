$(OUT)/obj/tools/inspect/steps.o: tools/inspect/steps.lua
