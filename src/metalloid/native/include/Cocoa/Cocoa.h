// Tools import this for the frameworks that it includes. AppKit is not here.
#include <Foundation/Foundation.h>
#include <QuartzCore/QuartzCore.h>
