//! Frames that only pass on their caller's mistake.

use crashlane_schema::Stack;
use crashlane_trace::jvm::Symbol;

use crate::{
    leads::{Lead, Located},
    member::Kind,
    words,
};

/// Why the frame's caller is the better suspect, if it is.
pub fn reason(stack: &Stack, lead: &Lead<'_>, found: &Located) -> Option<&'static str> {
    if hands_over_property(lead, found) {
        return Some("It only hands a property to its caller.");
    }
    // Where the system passed the null, the parameter's type is what is wrong.
    let mut frames = stack.frames.iter().skip_while(|frame| !frame.in_app);
    let got_null = stack.message.as_deref()?.starts_with("Parameter specified as non-null")
        && std::ptr::eq(frames.next()?, lead.frame)
        && frames.next()?.in_app;
    got_null.then_some("Its caller passed the null.")
}

/// A Kotlin delegate, or the accessor of a property that has no code of its own.
fn hands_over_property(lead: &Lead<'_>, found: &Located) -> bool {
    let method = Symbol::parse(lead.frame.symbol.as_deref().unwrap_or_default()).method;
    let member = lead.origin.as_ref().and_then(|origin| origin.member.as_ref());
    let code = found.code.as_deref().unwrap_or_default();
    let is_accessor = member.is_some_and(|member| member.kind == Kind::Initialiser)
        && (method.starts_with("get") || method.starts_with("set"))
        && (words::holds(code, "lateinit") || words::holds(code, "by"));
    found.location.path.ends_with(".kt")
        && (is_accessor || matches!(&*method, "getValue" | "setValue"))
}
