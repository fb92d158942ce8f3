// A program that checks itself prints each expectation that fails, and ends with their number.
#pragma once

#include <stdio.h>

static int failures;

#define EXPECT(...) \
  ((__VA_ARGS__) ? (void)0 : (void)(failures++, printf("%s:%d: %s\n", __FILE__, __LINE__, #__VA_ARGS__)))
#define EXPECT_TEXT(object, text) EXPECT([[(object) description] isEqualToString:text])
#define EXPECT_RAISES(exception_name, ...) \
  @try { \
    __VA_ARGS__; \
    EXPECT(!"an exception"); \
  } @catch (NSException *exception) { \
    EXPECT([exception.name isEqual:exception_name]); \
  }
