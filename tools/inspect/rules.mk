$(OUT)/obj/tools/inspect/repair/steps.o: tools/inspect/repair/steps.lua
