function(weir_warnings target)
  if(NOT MSVC)
    # Constant folding must round each step as the generated code's source says, so no fused multiply-adds.
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
  endif()
endfunction()

# The library `weir_<folder>`, from everything under src/weir/<folder>. The other arguments are the folders and
# outside libraries that it uses.
function(weir_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/weir/${folder}/*.cpp)
  if(NOT sources)
    add_library(weir_${folder} INTERFACE)
    return()
  endif()
  add_library(weir_${folder} STATIC ${sources})
  target_include_directories(weir_${folder} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM ARGN PREPEND weir_ REGEX "^[a-z]+$")
  target_link_libraries(weir_${folder} PUBLIC ${ARGN})
  weir_warnings(weir_${folder})
endfunction()
