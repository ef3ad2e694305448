// The pipe that a study's kernel is built for.
#if NATIVE
#include "pipe_native.h"
#else
#include "pipe.h"
#endif
