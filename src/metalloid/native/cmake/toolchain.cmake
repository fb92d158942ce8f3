# CMake reads this before it looks at the system, and the other file after that.
if(NOT DEFINED CMAKE_PROJECT_INCLUDE)
  set(CMAKE_PROJECT_INCLUDE "${CMAKE_CURRENT_LIST_DIR}/as_mac.cmake")
endif()
