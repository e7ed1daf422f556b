# The MPI module, built where Open MPI is found. MPI_PACKAGE names another for pkg-config; MPI_PACKAGE= goes without.
MPI_PACKAGE ?= ompi-c
MPI_FOUND := $(if $(MPI_PACKAGE),$(shell pkg-config --exists $(MPI_PACKAGE) 2>/dev/null && echo yes))
MPI_SOURCES := $(wildcard backends/mpi/*.c)

$(BUILD)/backends/mpi/%.o: override CPPFLAGS += -fPIC -fvisibility=hidden \
    $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(MPI_PACKAGE)))

$(BUILD)/backends/mpi/base/%.o: engine/base/%.c
	@mkdir -p $(@D)
	@$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/trainer-mpi.so: $(call objects_of,$(MPI_SOURCES)) $(patsubst %,$(BUILD)/backends/mpi/base/%.o,error memory text)
	@echo "  link  $@"
	@$(LINK) -shared -o $@ $^ $(shell pkg-config --libs $(MPI_PACKAGE))

$(BUILD)/mpi.skipped:
	@echo "  skip  the MPI module: Open MPI was not found (docs/distributed.md)"
	@mkdir -p $(@D) && touch $@

all: $(BUILD)/$(if $(MPI_FOUND),trainer-mpi.so,mpi.skipped)
UNLINTED += $(if $(MPI_FOUND),,$(MPI_SOURCES))
