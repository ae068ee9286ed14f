#pragma once

__device__ inline float add(float sum, float term) { return sum + term; }
