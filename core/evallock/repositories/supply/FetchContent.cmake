# A project may fetch before its first project(), which is where supply.cmake is otherwise read.
include("${CMAKE_CURRENT_LIST_DIR}/supply.cmake")
include("${CMAKE_ROOT}/Modules/FetchContent.cmake")
