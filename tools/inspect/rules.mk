# Jansson escapes the inspector's JSON strings, and reads them back in its tests.

LIBRARIES += jansson
BUILD_PACKAGES += libjansson-dev
LDLIBS += $(shell pkg-config --libs jansson 2>/dev/null)
