// Tools import this for the frameworks that it includes. Its own classes are not here.
#include <Foundation/Foundation.h>
#include <QuartzCore/QuartzCore.h>
