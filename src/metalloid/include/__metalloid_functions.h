// The library's functions, one file for each section of the specification's chapter 6.
#pragma once

#include "functions/math.h"
#include "functions/common.h"
#include "functions/integer.h"
#include "functions/relational.h"
#include "functions/geometric.h"
#include "functions/matrix.h"
#include "functions/pack.h"
#include "functions/synchronization.h"
#include "functions/atomic.h"
#include "functions/simdgroup.h"
#include "functions/simdgroup_matrix.h"
#include "functions/uniform.h"
#include "functions/graphics.h"
#include "functions/logging.h"
#include "functions/builtins.h"
