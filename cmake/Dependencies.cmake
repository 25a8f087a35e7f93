# What several parts need. A dependency of one part is found in that part's CMakeLists.txt.

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
