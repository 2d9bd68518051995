//! From the names that compilers make back to the names that people wrote.

/// The source-level reading of a frame's symbol.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol {
    /// Empty for the default package.
    pub package: String,
    /// The top-level class's simple name.
    pub outer_class: String,
    /// The method as written. A lambda has the name of the method around it, or `lambda` when its
    /// compiler does not say. Constructors and initialisers are `<init>` and `<clinit>`.
    pub method: String,
    synthetic: bool,
}

const UNNAMED_LAMBDA: &str = "lambda";

impl Symbol {
    pub fn parse(symbol: &str) -> Self {
        let (class, method) = symbol.rsplit_once('.').unwrap_or(("", symbol));
        let (package, class) = class.rsplit_once('.').unwrap_or(("", class));
        let synthetic = is_generated_class(class) || is_bridge(method);

        let holders = ["-$$Lambda$", "ComposableSingletons$"];
        let class = holders.iter().find_map(|holder| class.strip_prefix(holder)).unwrap_or(class);
        let mut names = class.trim_start_matches('$').split('$');
        let outer_class = names.next().unwrap_or_default();
        let nested: Vec<&str> = names.collect();

        let method = written_name(method);
        let is_lambda_body =
            matches!(method, "invoke" | "invokeSuspend") || nested.contains(&"inlined");
        // Composable functions are capitalised, as nested classes are.
        let may_be_capitalised = outer_class.ends_with("Kt") || method == "invokeSuspend";
        let around = enclosing_function(&nested, may_be_capitalised).filter(|_| is_lambda_body);
        Self {
            package: package.to_owned(),
            outer_class: outer_class.to_owned(),
            method: around.unwrap_or(method).to_owned(),
            synthetic,
        }
    }

    /// Whether the frame only forwards a call, in code that has no source: the lambda classes of
    /// D8, R8 and the JVM, proxies, and accessors.
    pub fn is_synthetic(&self) -> bool {
        self.synthetic
    }
}

impl std::fmt::Display for Symbol {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = [&self.package, &self.outer_class, &self.method].map(String::as_str);
        f.write_str(names.join(".").trim_start_matches('.'))
    }
}

/// Whether a dotted name is, or lies in, a package or class. `com.shop` holds `com.shop.Cart` but
/// not `com.shopify.Cart`; `com.shop.` and `com.shop.*` mean the same.
pub fn is_within(name: &str, prefix: &str) -> bool {
    let prefix = prefix.trim().trim_end_matches(['*', '.']);
    let rest = name.strip_prefix(prefix).filter(|_| !prefix.is_empty());
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '$']))
}

fn is_generated_class(class: &str) -> bool {
    let marks = ["$$Lambda", "$$ExternalSynthetic", "$$InternalSynthetic", "$sam$"];
    class.starts_with("$Proxy") || marks.iter().any(|mark| class.contains(mark))
}

fn is_bridge(method: &str) -> bool {
    ["access$", "$r8$", "-"].iter().any(|start| method.starts_with(start))
}

fn written_name(method: &str) -> &str {
    if method.starts_with("$r8$lambda$") {
        return UNNAMED_LAMBDA;
    }
    let wrappers = ["-$$Nest$sm", "-$$Nest$m", "access$", "lambda$"];
    let inner = wrappers.iter().find_map(|wrapper| method.strip_prefix(wrapper));
    // After `$` stand `default`, `lambda$1` or a module; after `-`, a hash of value class types.
    let name = inner.unwrap_or(method).split(['$', '-']).next().unwrap_or_default();
    let is_unnamed = name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit());
    match (name, method.starts_with("lambda$")) {
        ("new", true) | ("_init_", _) => "<init>",
        ("static", true) => "<clinit>",
        ("null", true) => UNNAMED_LAMBDA,
        (_, true) if is_unnamed => UNNAMED_LAMBDA,
        // A backticked name keeps its hyphens.
        _ if method.contains(' ') => method.split('$').next().unwrap_or(method),
        _ if is_unnamed => method,
        _ => name,
    }
}

/// Kotlin names a lambda's class `Outer$Inner$function$variable$1`.
fn enclosing_function<'a>(nested: &[&'a str], may_be_capitalised: bool) -> Option<&'a str> {
    let is_number = |name: &&str| name.chars().all(|c| c.is_ascii_digit());
    let named = &nested[..nested.iter().position(is_number)?];
    let function = named.iter().find(|name| !name.starts_with(char::is_uppercase));
    function.or(named.last().filter(|_| may_be_capitalised)).map(|name| written_name(name))
}
