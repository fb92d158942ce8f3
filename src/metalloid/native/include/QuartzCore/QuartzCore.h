// Only its clock.
#include <QuartzCore/CABase.h>
