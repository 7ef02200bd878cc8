# CMake gives a program five seconds to list its tests, which a sanitizer or a busy machine can
# use up. The last value of a keyword is the one that counts.
include("${CMAKE_ROOT}/Modules/GoogleTest.cmake")
function(gtest_discover_tests)
  cmake_parse_arguments(PARSE_ARGV 0 given "" "" "")
  _gtest_discover_tests(${given_UNPARSED_ARGUMENTS} DISCOVERY_TIMEOUT 600 DISCOVERY_MODE PRE_TEST)
endfunction()
