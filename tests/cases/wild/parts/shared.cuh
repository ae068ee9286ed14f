#pragma once
#include "sum.cuh"

#define CEIL_DIV(x, y) (((x) + (y) - 1) / (y))
