# The libraries for WebP, BMP and EXIF: libwebp-dev, libstb-dev and libexif-dev. TIFF needs the headers of libtiff-dev.
LIBRARIES += $(shell pkg-config --libs libwebpdemux stb libexif 2>/dev/null)
