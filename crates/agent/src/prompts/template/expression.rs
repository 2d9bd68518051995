//! The shape of each expression, and the names in it that lead nowhere.

use minijinja::{
    context,
    machinery::{
        Span,
        ast::{BinOpKind, Call, CallArg, Expr, Filter, Spanned, UnaryOpKind},
    },
};

use super::{Bound, Variant, Walk, text};
use crate::prompts::{
    problem::{Problem, instead_of, nearest},
    shape::Shape,
};

/// Only to suggest one. Whether a filter or test exists is asked of MiniJinja.
const FILTERS: &str = "quoted abs attr batch bool capitalize chain count default dictsort first \
    float format groupby indent int items join last length lines list lower map max min pprint \
    reject rejectattr replace reverse round select selectattr slice sort split string sum title \
    tojson trim unique upper zip";
const TESTS: &str = "boolean defined divisibleby endingwith even float integer iterable lower \
    mapping none number odd sequence startingwith string undefined upper";

impl<'a> Walk<'a> {
    pub(super) fn value(&mut self, expression: &'a Expr<'a>) -> Shape {
        self.reach(expression).unwrap_or_else(|missing| {
            self.problems.errors.push(missing);
            Shape::any()
        })
    }

    pub(super) fn values(&mut self, expressions: impl IntoIterator<Item = &'a Expr<'a>>) {
        expressions.into_iter().for_each(|expression| drop(self.value(expression)));
    }

    /// For `is defined` and `default`, which a missing name does not fail.
    fn optional(&mut self, expression: &'a Expr<'a>) -> Option<Shape> {
        self.reach(expression).map_err(|missing| self.problems.warnings.push(missing)).ok()
    }

    /// `Err` if its last step finds nothing.
    fn reach(&mut self, expression: &'a Expr<'a>) -> Result<Shape, Problem> {
        match expression {
            Expr::Var(it) => {
                return self.look_up(it.id).ok_or_else(|| self.unset(it.id, it.span()));
            }
            Expr::GetAttr(it) => return self.field(&it.expr, it.name, it.span()),
            Expr::GetItem(it) => {
                if let Some(name) = text(&it.subscript_expr) {
                    return self.field(&it.expr, name, it.span());
                }
                self.value(&it.subscript_expr);
                return Ok(self.value(&it.expr).item());
            }
            Expr::Slice(it) => {
                self.values([&it.start, &it.stop, &it.step].into_iter().flatten());
                return Ok(self.value(&it.expr));
            }
            Expr::Filter(it) => return Ok(self.filter(it)),
            Expr::IfExpr(it) => {
                let truth = self.truth(&it.test_expr);
                let mut shapes = Vec::new();
                if truth != Some(false) {
                    self.given(&it.test_expr, |walk| shapes.push(walk.value(&it.true_expr)));
                }
                let otherwise = it.false_expr.as_ref().filter(|_| truth != Some(true));
                shapes.extend(otherwise.map(|it| self.value(it)));
                return Ok(shapes.into_iter().reduce(Shape::or).unwrap_or_else(Shape::any));
            }
            Expr::BinOp(it) => match it.op {
                BinOpKind::ScOr
                    if is_empty_list(&it.right) && !matches!(it.left, Expr::Filter(_)) =>
                {
                    return Ok(self.value(&it.left));
                }
                BinOpKind::ScAnd | BinOpKind::ScOr => drop(self.truth(expression)),
                BinOpKind::Eq | BinOpKind::Ne => self.comparison(&it.left, &it.right),
                _ => self.values([&it.left, &it.right]),
            },
            Expr::Test(it) => {
                if ["defined", "undefined"].contains(&it.name) {
                    self.optional(&it.expr);
                } else {
                    self.require("test", it.name, TESTS, it.span());
                    self.value(&it.expr);
                }
                self.values(it.args.iter().map(argument));
            }
            Expr::Call(it) => self.call(it),
            Expr::UnaryOp(it) => self.values([&it.expr]),
            Expr::Compare(it) => self.values(it.ops.iter().map(|it| &it.expr).chain([&it.expr])),
            Expr::List(it) => self.values(&it.items),
            Expr::Tuple(it) => self.values(&it.items),
            Expr::Map(it) => self.values(it.keys.iter().chain(&it.values)),
            Expr::Const(_) => {}
        }
        Ok(Shape::any())
    }

    /// Checks a condition, and says how it falls if that is so for every crash.
    pub(super) fn truth(&mut self, condition: &'a Expr<'a>) -> Option<bool> {
        match condition {
            Expr::Const(it) => Some(it.value.is_true()),
            Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => Some(!self.truth(&it.expr)?),
            Expr::BinOp(it) if matches!(it.op, BinOpKind::ScAnd | BinOpKind::ScOr) => {
                let decisive = Some(matches!(it.op, BinOpKind::ScOr));
                let left = self.truth(&it.left);
                if left == decisive {
                    return left;
                }
                let right = self.truth(&it.right);
                right.filter(|_| left.is_some() || right == decisive)
            }
            Expr::Test(it) if ["defined", "undefined"].contains(&it.name) => {
                self.optional(&it.expr).is_none().then_some(it.name == "undefined")
            }
            Expr::Filter(it) if ["default", "d"].contains(&it.name) => {
                let fallback = it.args.first().map_or(Some(false), |it| self.truth(argument(it)));
                if self.optional(it.expr.as_ref()?).is_some() { None } else { fallback }
            }
            _ => {
                self.value(condition);
                None
            }
        }
    }

    /// Walks what `condition` guards, knowing the variant of any enum that it picks.
    pub(super) fn given<T>(&mut self, condition: &'a Expr<'a>, walk: impl FnOnce(&mut Self) -> T) {
        let known = self.variants.len();
        self.variants.extend(variant(condition).filter(|variant| {
            variant.owner.is_some() || !self.scopes.iter().any(|it| it.contains_key(variant.tag))
        }));
        walk(self);
        self.variants.truncate(known);
    }

    fn comparison(&mut self, left: &'a Expr<'a>, right: &'a Expr<'a>) {
        let shape = self.value(left);
        self.value(right);
        if let (Some(words), Some(word)) = (shape.words(), text(right))
            && !words.contains(&word)
        {
            let cause = format!("{} is never \"{word}\"", named(left));
            let problem = self.problem(right.span(), cause, instead_of(word, &words));
            self.problems.warnings.push(problem);
        }
    }

    fn unset(&self, name: &str, span: Span) -> Problem {
        let variables = self.narrowed(None, self.variables.clone());
        let mut known = variables.fields();
        known.extend(self.scopes.iter().flat_map(|scope| scope.keys()));
        let variant = self.variants.iter().rfind(|variant| variant.owner.is_none());
        let when = variant.filter(|_| self.variables.field(name).is_some());
        let when = when.map(|it| format!(" when `{}` is \"{}\"", it.tag, it.word));
        let prompt = self.trail.first().map_or("", |place| place.0);
        let cause = format!("{prompt} has no variable `{name}`{}", when.unwrap_or_default());
        self.problem(span, cause, instead_of(name, &known))
    }

    fn field(&mut self, owner: &'a Expr<'a>, name: &str, span: Span) -> Result<Shape, Problem> {
        let shape = self.value(owner);
        shape.field(name).ok_or_else(|| self.no_field(&named(owner), &shape, name, span))
    }

    fn no_field(&self, owner: &str, shape: &Shape, name: &str, span: Span) -> Problem {
        let way_out = if shape.is_list() {
            "it is a list, so loop over it, or use a filter such as `first` or `length`".to_owned()
        } else {
            instead_of(name, &shape.fields())
        };
        self.problem(span, format!("{owner} has no field `{name}`"), way_out)
    }

    fn filter(&mut self, filter: &'a Spanned<Filter<'a>>) -> Shape {
        self.require("filter", filter.name, FILTERS, filter.span());
        self.values(filter.args.iter().map(argument));
        let Some(input) = &filter.expr else { return Shape::any() };
        if ["default", "d"].contains(&filter.name) {
            let is_only_emptied = filter.args.first().map(argument).is_some_and(is_empty_list);
            return self.optional(input).filter(|_| is_only_emptied).unwrap_or_else(Shape::any);
        }
        let inner = match filter.name {
            "map" => Some(("filter", FILTERS, 0)),
            "select" | "reject" => Some(("test", TESTS, 0)),
            "selectattr" | "rejectattr" => Some(("test", TESTS, 1)),
            _ => None,
        };
        if let Some((kind, usual, place)) = inner
            && let Some(CallArg::Pos(name)) = filter.args.get(place)
            && let Some(name) = text(name)
        {
            self.require(kind, name, usual, filter.span());
        }
        let item = self.value(input).item();
        let attribute = attribute(filter).map(|path| {
            let found = path.split('.').try_fold(item.clone(), |shape, name| {
                let owner = format!("an item of {}", named(input));
                let found = shape.field(name).or_else(|| shape.is_list().then(|| shape.item()));
                found.ok_or_else(|| self.no_field(&owner, &shape, name, filter.span()))
            });
            found.map_err(|missing| self.problems.errors.push(missing)).ok()
        });
        match filter.name {
            "first" | "last" => item,
            "map" => Shape::list(attribute.flatten().unwrap_or_else(Shape::any)),
            "list" | "reverse" | "sort" | "unique" | "select" | "reject" | "selectattr"
            | "rejectattr" => Shape::list(item),
            _ => Shape::any(),
        }
    }

    /// `kind` is "filter" or "test".
    fn require(&mut self, kind: &str, name: &str, usual: &str, span: Span) {
        let question = self.environment.compile_expression_owned(format!("name is {kind}"));
        if question.and_then(|it| it.eval(context! { name })).is_ok_and(|it| !it.is_true()) {
            let way_out = match nearest(name, &Vec::from_iter(usual.split(' '))) {
                Some(near) => instead_of(near, &[near]),
                None => format!(
                    "use one that MiniJinja has: https://docs.rs/minijinja/latest/minijinja/{kind}s"
                ),
            };
            self.error(span, format!("there is no {kind} `{name}`"), way_out);
        }
    }

    pub(super) fn call(&mut self, call: &'a Call<'a>) {
        let mut shapes = Vec::from_iter(call.args.iter().map(|it| self.value(argument(it))));
        shapes.truncate(call.args.iter().take_while(|it| matches!(it, CallArg::Pos(_))).count());
        match &call.expr {
            Expr::Var(name) => match self.bound(name.id) {
                Some(&Bound::Macro { file, definition, scopes }) => {
                    let callers = self.scopes.split_off(scopes.min(self.scopes.len()));
                    self.inside((file, name.id), |walk| walk.macro_body(definition, &shapes));
                    self.scopes.extend(callers);
                }
                _ => self.values([&call.expr]),
            },
            Expr::GetAttr(method) => {
                let is_loop = matches!(&method.expr, Expr::Var(name) if name.id == "loop");
                if self.value(&method.expr).is_data() && !is_loop {
                    let cause = format!("{} has no method `{}`", named(&method.expr), method.name);
                    let way_out = "use a filter, as in `text | upper` or `map | items`".to_owned();
                    self.error(method.span(), cause, way_out);
                }
            }
            other => self.values([other]),
        }
    }
}

fn argument<'a>(argument: &'a CallArg<'a>) -> &'a Expr<'a> {
    let (CallArg::Pos(it)
    | CallArg::Kwarg(_, it)
    | CallArg::PosSplat(it)
    | CallArg::KwargSplat(it)) = argument;
    it
}

fn is_empty_list(expression: &Expr<'_>) -> bool {
    matches!(expression, Expr::List(list) if list.items.is_empty())
}

/// The one field that a filter reads of each item, unless it allows for that to be missing.
fn attribute<'a>(filter: &'a Filter<'a>) -> Option<&'a str> {
    let keyword = |wanted| {
        filter.args.iter().find(|it| matches!(it, CallArg::Kwarg(name, _) if *name == wanted))
    };
    let word = |index| filter.args.get(index).map(argument).and_then(text);
    let path = if ["selectattr", "rejectattr"].contains(&filter.name) {
        word(0).filter(|_| !matches!(word(1), Some("defined" | "undefined")))
    } else {
        keyword("attribute").filter(|_| keyword("default").is_none()).map(argument).and_then(text)
    };
    path.filter(|path| !path.contains(','))
}

fn variant<'a>(condition: &'a Expr<'a>) -> Option<Variant<'a>> {
    let Expr::BinOp(comparison) = condition else { return None };
    let word = text(&comparison.right).filter(|_| matches!(comparison.op, BinOpKind::Eq))?;
    match &comparison.left {
        Expr::Var(tag) => Some(Variant { owner: None, tag: tag.id, word }),
        Expr::GetAttr(tag) => match &tag.expr {
            Expr::Var(owner) => Some(Variant { owner: Some(owner.id), tag: tag.name, word }),
            _ => None,
        },
        _ => None,
    }
}

/// As a message speaks of it.
fn named(expression: &Expr<'_>) -> String {
    fn path(expression: &Expr<'_>) -> Option<String> {
        match expression {
            Expr::Var(it) => Some(it.id.to_owned()),
            Expr::GetAttr(it) => Some(format!("{}.{}", path(&it.expr)?, it.name)),
            _ => None,
        }
    }
    path(expression).map_or_else(|| "this value".to_owned(), |path| format!("`{path}`"))
}
