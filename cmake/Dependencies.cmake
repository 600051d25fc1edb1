# Each library comes from the system if it is there, and otherwise from its repository, at a fixed version.
include(FetchContent)

# The other arguments go to find_package.
function(weir_dependency name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag}
                       FIND_PACKAGE_ARGS ${ARGN} GLOBAL)
  FetchContent_MakeAvailable(${name})
endfunction()

weir_dependency(fmt fmtlib/fmt 9.1.0 9)
weir_dependency(nlohmann_json nlohmann/json v3.11.2 3.11)
weir_dependency(CLI11 CLIUtils/CLI11 v2.1.2 2.1)
weir_dependency(tomlplusplus marzer/tomlplusplus v3.3.0 3.3)
if(WEIR_TESTS)
  weir_dependency(GTest google/googletest release-1.12.1 1.12)
  weir_dependency(rapidcheck emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
endif()
