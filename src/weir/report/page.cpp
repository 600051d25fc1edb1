#include "weir/report/page.h"

#include "weir/support/error.h"

namespace weir {

// Only `</script` and `<!--` mean anything to HTML inside a script element, and JSON has a `<` only inside a string.
std::string page_with(std::string_view json) {
  constexpr std::string_view kPlaceOfData = "{{plan}}";
  const std::string_view text = page_template();
  const size_t place = text.find(kPlaceOfData);
  ensure(place != std::string_view::npos, "the page has a place for its data");
  std::string page(text.substr(0, place));
  for (const char& c : json) page += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return page.append(text.substr(place + kPlaceOfData.size()));
}

}  // namespace weir
