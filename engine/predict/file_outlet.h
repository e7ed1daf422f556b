/* An outlet for a file that is to appear whole. */
#pragma once

#include "engine/predict/csv_writer.h"
#include "engine/store/atomic_file.h"

Outlet file_outlet(AtomicFile *file);
