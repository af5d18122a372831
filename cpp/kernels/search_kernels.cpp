#include "simd/vectors.h"
