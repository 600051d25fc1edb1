add_executable(weir arrays.cpp commands.cpp main.cpp spelling.cpp)
target_link_libraries(weir PRIVATE weir_driver CLI11::CLI11)
weir_warnings(weir)
# CLI11 is slow to optimise, and parsing arguments takes no time.
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS WEIR_VERSION="${PROJECT_VERSION}"
                                                COMPILE_OPTIONS $<$<NOT:$<BOOL:${MSVC}>>:-O0>)
