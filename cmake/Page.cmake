# Joins the files of the page that `weir plan --html` writes, and puts them into `weir_report` as an array.
function(weir_embed_page folder)
  set(script "")
  foreach(name page.html page.css drawing.js memory.js front.js graph.js cost.js page.js)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    if(name MATCHES "[.]js$")
      file(READ ${folder}/${name} text)
      string(APPEND script "${text}\n")
    endif()
  endforeach()
  file(READ ${folder}/page.css style)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  configure_file(${folder}/page.html ${generated}/page.html @ONLY NEWLINE_STYLE LF)

  file(READ ${generated}/page.html bytes HEX)
  string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${generated}/page_template.cpp CONTENT [[
#include "weir/report/page.h"

std::string_view weir::page_template() {
  static const unsigned char bytes[] = {${bytes}};
  return {reinterpret_cast<const char*>(bytes), sizeof bytes};
}
]])
  target_sources(weir_report PRIVATE ${generated}/page_template.cpp)
endfunction()

weir_embed_page(${PROJECT_SOURCE_DIR}/src/weir/report/page)
