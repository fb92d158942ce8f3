# A project whose top file looks for Metal only if(APPLE), or stops if(NOT APPLE), is told that this is a Mac. Others
# get the true answer, since they ask in order to choose libraries such as Accelerate.
file(READ "${CMAKE_SOURCE_DIR}/CMakeLists.txt" _metalloid_text)
string(TOLOWER "${_metalloid_text}" _metalloid_text)
set(_metalloid_asks "if *\\([^)]*apple[^)]*\\).*(framework[ \"]+metal|find_library *\\([^)]* metal)")
set(_metalloid_stops "if *\\( *not +apple *\\)[ \t\r\n]*(message *\\( *fatal_error|return)")

if(DEFINED ENV{METALLOID_BUILDS_AS_MAC} OR (NOT "$ENV{METALLOID_AS_MAC}" STREQUAL "0"
    AND _metalloid_text MATCHES "${_metalloid_asks}|${_metalloid_stops}"))
  if(NOT APPLE)
    message(STATUS "metalloid: telling this project that it is on a Mac (--as-mac 0 turns that off)")
    add_definitions(-D__APPLE__)
  endif()
  set(APPLE TRUE)
endif()
