// Makes a task of each parallel loop in the entry, so that threads can share its steps. What the loop takes from around
// it becomes the task's parameters:
//
//                                             task task0(row: i32, y: f32[8, 2]) {
//                                               for parallel t in 0..2 { y[row, t] = 1.0 }
//   func main(y: f32[8, 2]) {                 }
//     for row in 0..8 {                       func main(y: f32[8, 2]) {
//       for parallel t in 0..2 {                for row in 0..8 {
//         y[row, t] = 1.0                         fork task0(row, y)
//   ...                                       ...
//
// A loop stays where it is unless it runs from 0 to a constant above 1, makes no call that only the entry can make or
// that returns a status, and takes nothing from around it that holds vectors or has a shape that varies.
#pragma once

#include "weir/ir/module.h"
#include "weir/target/target.h"

namespace weir {

Module outline_tasks(Module module, const Target& target);

}  // namespace weir
