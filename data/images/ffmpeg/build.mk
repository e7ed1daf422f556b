# The video module, built where FFmpeg's libraries are found. FFMPEG_PACKAGES= goes without.
FFMPEG_PACKAGES ?= libavformat libavcodec libavutil libswscale
FFMPEG_FOUND := $(if $(FFMPEG_PACKAGES),$(shell pkg-config --exists $(FFMPEG_PACKAGES) 2>/dev/null && echo yes))
VIDEO_BASE := $(patsubst %,$(BUILD)/data/images/ffmpeg/base/%.o,error memory text)

$(BUILD)/data/images/ffmpeg/%.o: override CPPFLAGS += -fPIC -fvisibility=hidden \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(FFMPEG_PACKAGES)))

$(BUILD)/data/images/ffmpeg/base/%.o: engine/base/%.c
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/trainer-video.so: $(call objects_of,$(VIDEO_SOURCES)) $(VIDEO_BASE)
	@echo "  link  $@"
	@$(LINK) -shared -o $@ $^ $(shell pkg-config --libs $(FFMPEG_PACKAGES)) -lm

$(BUILD)/video.skipped:
	@echo "  skip  the video module: FFmpeg's libraries were not found (docs/video.md)"
	@mkdir -p $(@D) && touch $@

VIDEO_MODULE := $(BUILD)/$(if $(FFMPEG_FOUND),trainer-video.so,video.skipped)
all: $(VIDEO_MODULE)
$(BUILD)/results/test_data_video.tap: $(VIDEO_MODULE)
UNLINTED += $(if $(FFMPEG_FOUND),,$(VIDEO_SOURCES))
