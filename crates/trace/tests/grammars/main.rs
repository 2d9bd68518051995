mod apple;
mod jvm;
mod properties;
mod symbols;

use crashlane_schema::Stack;

fn frames(stack: &Stack) -> Vec<String> {
    stack.frames.iter().map(ToString::to_string).collect()
}
