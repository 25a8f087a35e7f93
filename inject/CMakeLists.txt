include(Toolkit.cmake)
