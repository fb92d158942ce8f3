// On a Mac, a tool links this framework to get the default device. Its drawing is not here.
#include <CoreGraphics/CGColorSpace.h>
#include <CoreGraphics/CGGeometry.h>
