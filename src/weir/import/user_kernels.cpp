#include "weir/import/user_kernels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "weir/ir/module.h"
#include "weir/ops/rearrange.h"
#include "weir/support/error.h"

namespace weir {
namespace {

// The function's parameters that stand for the node's tensors.
std::span<const Parameter> visible_parameters(const UserKernel& kernel) {
  const std::vector<Parameter>& all = kernel.function->parameters;
  return std::span(all).first(all.size() - (kernel.has_scratch ? 1 : 0)).subspan(kernel.constants.size());
}

std::optional<Tensor> form_in_signature(const UserKernel& kernel, size_t from_end) {
  const std::span<const Parameter> parameters = visible_parameters(kernel);
  if (from_end >= parameters.size()) return std::nullopt;
  const auto& buffer = std::get<Buffer>(parameters.rbegin()[static_cast<ptrdiff_t>(from_end)]);
  return Tensor{.type = buffer.type.scalar, .shape = shape_of(buffer), .extents = shape_of(buffer)};
}

// What the model declares of output k. The rest is as in the function's signature, or else in the first input.
Tensor declared_form(const UserKernel& kernel, const KernelNode& node, size_t k, const ImportOptions& options) {
  const Tensor& first = node.inputs[0].value();
  const std::optional<Tensor> stated = form_in_signature(kernel, node.declared.size() - 1 - k);
  Tensor form = stated.value_or(Tensor{.type = first.type, .shape = first.shape, .extents = first.extents});
  if (kernel.rows && kernel.rows->axis < form.rank()) {
    form.extents[kernel.rows->axis] = ceil_div(first.extents[kernel.rows->axis], kernel.rows->stride);
  }
  const std::optional<DeclaredInput>& declared = node.declared[k];
  if (declared) form.type = declared->type;
  bool guessed = true;
  if (declared && declared->dimensions) {
    guessed = false;
    const Extents otherwise = std::exchange(form.extents, {});
    for (const Dimension& dimension : *declared->dimensions) {
      const size_t axis = form.extents.size();
      if (!dimension.extent && axis >= otherwise.size()) {
        fail("the model does not say how long axis {} of output {} is", axis, k);
      }
      form.extents.push_back(dimension.extent ? Extent(*dimension.extent) : otherwise[axis]);
      guessed = guessed || !dimension.extent;
    }
  }
  if (guessed && !stated) {
    options.notice(fmt::format(
        "node \"{}\": the model leaves the shape of output {} open, so it is taken to be {} {}, after the first input",
        node.name, k, numpy_name(form.type), form.extents.text()));
  }
  form.shape = form.extents.bounds();
  return form;
}

Tensors result_forms(const UserKernel& kernel, const KernelNode& node, const ImportOptions& options) {
  Tensors forms;
  try {
    if (node.builtin) forms = node.builtin();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): That Weir refuses the node may be why it has a kernel.
  }
  // A kernel cannot report a size that it finds in the data, so it fills the shapes that the model declares.
  if (std::ranges::any_of(forms, [](const Tensor& form) {
        return std::ranges::any_of(form.extents, [](const Extent& extent) { return depends_on_data(extent); });
      }))
    forms.clear();
  while (forms.size() < node.declared.size()) forms.push_back(declared_form(kernel, node, forms.size(), options));
  forms.resize(node.declared.size());
  return forms;
}

// Axes of extent 1 may differ.
void check_signature(const UserKernel& kernel, const std::vector<Parameter>& wanted) {
  const auto essence = [](const Parameter& parameter) {
    const auto& buffer = std::get<Buffer>(parameter);
    return std::tuple(buffer.read_only, buffer.type.scalar, without_ones(shape_of(buffer)));
  };
  if (std::ranges::equal(visible_parameters(kernel), wanted, {}, essence, essence)) return;
  std::vector<std::string> texts;
  for (const Parameter& parameter : wanted) {
    const auto& buffer = std::get<Buffer>(parameter);
    texts.push_back(fmt::format("{}: {}{}[{}]", buffer.name, buffer.read_only ? "const " : "",
                                name_of(buffer.type.scalar), fmt::join(shape_of(buffer), ", ")));
  }
  fail("for this node, the function {} must take ({})", kernel.function->name, fmt::join(texts, ", "));
}

Tensors call_once(Builder& b, const UserKernel& kernel, const Tensors& operands, const Tensors& forms) {
  std::vector<Parameter> wanted;
  for (const Tensors* side : {&operands, &forms}) {
    for (size_t k = 0; k < side->size(); ++k) {
      const Tensor& tensor = (*side)[k];
      if (!tensor.extents.is_fixed()) {
        fail(
            "a kernel takes fixed shapes, but {} is known only at run time; only the axis of --kernel-rows may be open",
            tensor.extents.text());
      }
      wanted.emplace_back(Buffer{(side == &operands ? "x" : "y") + std::to_string(k),
                                 tensor.type,
                                 {tensor.extents.begin(), tensor.extents.end()},
                                 side == &operands});
    }
  }
  Function function = *kernel.function;
  if (function.external) {
    function.parameters = std::move(wanted);
    return b.call(function, operands);
  }
  check_signature(kernel, wanted);
  Tensors all;
  for (const Array& constant : kernel.constants) all.push_back(b.constant(constant));
  all.insert(all.end(), operands.begin(), operands.end());
  Tensors results = b.call(function, all);
  results.resize(forms.size());
  for (size_t k = 0; k < forms.size(); ++k) results[k] = ops::reshape(b, results[k], forms[k].extents);
  return results;
}

// Windows that stop short of the input's end, or lie wholly past it, are allowed, but more likely have the wrong
// stride.
void check_rows(const KernelRows& rows, const KernelNode& node, const Tensors& forms, const ImportOptions& options) {
  for (const Tensor& form : forms) {
    if (form.rank() <= rows.axis || form.extents[rows.axis] != forms[0].extents[rows.axis]) {
      fail("its kernel goes by rows along axis {}, so its outputs must all have that axis, at one length", rows.axis);
    }
  }
  const int64_t steps = forms[0].extents[rows.axis].bound();
  const int64_t length = node.inputs[0].value().extents[rows.axis].bound();
  const int64_t last = (steps - 1) * rows.stride;
  if (last + rows.stride + rows.after < length || last - rows.before >= length) {
    options.notice(fmt::format(
        "node \"{}\": the last of its {} output rows reads rows {} to {} of an input that has {}; check --kernel-rows",
        node.name, steps, last - rows.before, last + rows.after, length));
  }
}

// A row outside the tensor holds zeros, or the zero point.
Tensor windows_of(Builder& b, const Tensor& x, const KernelRows& rows, const Extent& steps) {
  Extents shape = x.extents;
  shape[rows.axis] = rows.before + 1 + rows.after;
  shape.insert(shape.begin(), steps);
  const Expr fill =
      is_float(x.type) ? real(x.type, 0) : integer(x.type, x.quantization ? x.quantization->zero_point : 0);
  return b.map(shape, [&](const Index& i) {
    Index at(i.begin() + 1, i.end());
    at[rows.axis] = i[0] * rows.stride - rows.before + at[rows.axis];
    return select(within(at[rows.axis], 0, x.extents[rows.axis]), x(at), fill);
  });
}

// `striped` has the positions of the operands that go by rows.
Tensors call_by_rows(Builder& b, const UserKernel& kernel, Tensors operands, const std::vector<size_t>& striped,
                     const Tensors& forms) {
  const KernelRows& rows = kernel.rows.value();
  Tensors one_row = forms;
  for (Tensor& form : one_row) form.extents[rows.axis] = 1;
  const Extent steps = max(forms[0].extents[rows.axis], 0);
  Tensors sequences;
  for (const size_t k : striped) sequences.push_back(windows_of(b, operands[k], rows, steps));
  sequences.push_back(b.map({steps}, [](const Index& i) { return i[0]; }));
  Tensors results = b.scan(steps, {}, sequences, [&](const Tensors& /*carried*/, const Tensors& slices) {
    for (size_t k = 0; k < striped.size(); ++k) operands[striped[k]] = slices[k];
    operands.push_back(slices.back());
    return call_once(b, kernel, operands, one_row);
  });
  for (size_t k = 0; k < results.size(); ++k) {
    results[k] = ops::rearrange(b, results[k], forms[k].extents, [&](Index i) {
      const Expr row = std::exchange(i[rows.axis], 0);
      i.insert(i.begin(), row);
      return i;
    });
  }
  return results;
}

}  // namespace

const UserKernel* KernelFinder::find(const std::string& node, const std::string& op) {
  for (const std::string* name : {&op, &node}) {
    if (kernels_.contains(*name)) used_.insert(*name);
  }
  const auto kernel = kernels_.find(kernels_.contains(node) ? node : op);
  return kernel != kernels_.end() ? &kernel->second : nullptr;
}

void KernelFinder::refuse_unused() const {
  for (const auto& [name, kernel] : kernels_) {
    if (!used_.contains(name)) fail("--kernel: the model has no node or operator \"{}\"", name);
  }
}

Tensors call_user_kernel(Builder& b, const UserKernel& kernel, const KernelNode& node, const ImportOptions& options) {
  if (node.inputs.empty() || !node.inputs[0]) fail("a node needs a first input to have a kernel");
  if (node.declared.empty()) fail("a node needs an output to have a kernel");
  const Tensor& first = *node.inputs[0];
  if (kernel.rows && kernel.rows->axis >= first.rank()) {
    fail("its kernel goes by rows along axis {}, but its first input is {}", kernel.rows->axis, first.extents.text());
  }
  const Tensors forms = result_forms(kernel, node, options);

  if (kernel.rows) check_rows(*kernel.rows, node, forms, options);

  Tensors operands;
  std::vector<size_t> striped;
  for (const std::optional<Tensor>& input : node.inputs) {
    const bool has_rows = kernel.rows && input && (operands.empty() || !input->data) && input->rank() == first.rank() &&
                          input->extents[kernel.rows->axis] == first.extents[kernel.rows->axis];
    if (has_rows) striped.push_back(operands.size());
    operands.push_back(input ? *input : b.constant(Array::of_reals(Scalar::f32, {0}, {})));
  }
  for (const Array& attribute : node.attributes) operands.push_back(b.constant(attribute));
  return kernel.rows ? call_by_rows(b, kernel, std::move(operands), striped, forms)
                     : call_once(b, kernel, operands, forms);
}

}  // namespace weir
