//! Walks every branch of a template with the shapes of its variables in place of their values.
//!
//! Filling in samples would miss the branches that they do not take. What cannot be known without
//! a value passes: the walk must never refuse a template that works.

mod expression;

use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::{
    Environment,
    machinery::{
        Span,
        ast::{Expr, ForLoop, Macro, Stmt},
        parse,
    },
};

use super::{
    Files, TOOLS_FILE, VERSION_FILE, environment,
    problem::{Problem, Problems, instead_of},
    shape::Shape,
    variables,
};

const LOOP_FIELDS: &[&str] =
    &["index", "index0", "revindex", "revindex0", "first", "last", "length", "depth", "depth0"];

type Scope<'a> = BTreeMap<&'a str, Bound<'a>>;

#[derive(Clone)]
enum Bound<'a> {
    Value(Shape),
    /// Walked at each call, with its arguments' shapes. It sees this many scopes.
    Macro {
        file: &'a str,
        definition: &'a Macro<'a>,
        scopes: usize,
    },
}

/// Within `{% if owner.tag == "word" %}`. With no owner, the tag is itself a variable.
struct Variant<'a> {
    owner: Option<&'a str>,
    tag: &'a str,
    word: &'a str,
}

struct Walk<'a> {
    environment: &'a Environment<'a>,
    /// None for a file with a syntax error.
    templates: &'a BTreeMap<&'a str, Option<Stmt<'a>>>,
    variables: Shape,
    scopes: Vec<Scope<'a>>,
    variants: Vec<Variant<'a>>,
    /// The prompt, and then each file or macro that is being walked for it, as (file, macro).
    trail: Vec<(&'a str, &'a str)>,
    /// Whether a file that the walk cannot follow may have set names.
    is_open: bool,
    problems: &'a mut Problems,
}

pub fn check(files: &Files, problems: &mut Problems) -> Result<()> {
    let environment = environment()?;
    let mut templates = BTreeMap::new();
    for (name, text) in files.iter().filter(|it| ![TOOLS_FILE, VERSION_FILE].contains(&&**it.0)) {
        let parsed = parse(text, name, environment.syntax().clone()).inspect_err(|error| {
            let cause = format!("{}: {}", error.kind(), error.detail().unwrap_or("unreadable"));
            let way_out = "mend this tag or one left open before it, or put braces that are only \
                           text between {% raw %} and {% endraw %}";
            problems.errors.push(Problem::new(name, error.line(), cause, way_out.to_owned()));
        });
        templates.insert(name.as_str(), parsed.ok());
    }
    for (file, variables) in variables::shapes() {
        let mut walk = Walk {
            environment: &environment,
            templates: &templates,
            variables,
            scopes: vec![Scope::new()],
            variants: Vec::new(),
            trail: Vec::new(),
            is_open: false,
            problems,
        };
        walk.file(file);
    }
    Ok(())
}

impl<'a> Walk<'a> {
    fn file(&mut self, name: &'a str) {
        match self.templates.get(name) {
            Some(Some(template)) => self.inside((name, ""), |walk| walk.statement(template)),
            _ => self.is_open = true,
        }
    }

    /// Does nothing where a file or macro uses itself.
    fn inside(&mut self, place: (&'a str, &'a str), walk: impl FnOnce(&mut Self)) {
        if !self.trail.contains(&place) {
            self.trail.push(place);
            walk(self);
            self.trail.pop();
        }
    }

    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(Scope::new());
        walk(self);
        self.scopes.pop();
    }

    fn statements(&mut self, statements: &'a [Stmt<'a>]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &'a Stmt<'a>) {
        match statement {
            Stmt::Template(it) => {
                it.children.iter().for_each(|child| self.refuse_loop(child));
                self.statements(&it.children);
            }
            Stmt::EmitRaw(_) => {}
            Stmt::EmitExpr(it) => drop(self.value(&it.expr)),
            Stmt::Do(it) => self.call(&it.call),
            Stmt::ForLoop(it) => self.for_loop(it),
            Stmt::IfCond(it) => {
                let truth = self.truth(&it.expr);
                if truth != Some(false) {
                    self.given(&it.expr, |walk| walk.statements(&it.true_body));
                }
                if truth != Some(true) {
                    self.statements(&it.false_body);
                }
            }
            Stmt::WithBlock(it) => self.scoped(|walk| {
                it.assignments.iter().for_each(|(target, value)| walk.set(target, value));
                walk.statements(&it.body);
            }),
            Stmt::Set(it) => self.set(&it.target, &it.expr),
            Stmt::SetBlock(it) => {
                self.statements(&it.body);
                self.values(&it.filter);
                self.assign(&it.target, Shape::any());
            }
            Stmt::AutoEscape(it) => {
                self.value(&it.enabled);
                self.statements(&it.body);
            }
            Stmt::FilterBlock(it) => {
                self.value(&it.filter);
                self.statements(&it.body);
            }
            Stmt::Block(it) => self.scoped(|walk| walk.statements(&it.body)),
            Stmt::Include(it) => self.include(&it.name, it.ignore_missing),
            Stmt::Extends(it) => {
                // The blocks are filled in among the names of the other file.
                self.is_open = true;
                self.include(&it.name, false);
            }
            Stmt::Import(it) => {
                self.scoped(|walk| walk.include(&it.expr, false));
                self.assign(&it.name, Shape::any());
            }
            Stmt::FromImport(it) => {
                self.scoped(|walk| walk.include(&it.expr, false));
                for (name, alias) in &it.names {
                    self.assign(alias.as_ref().unwrap_or(name), Shape::any());
                }
            }
            Stmt::Macro(it) => {
                let (file, scopes) = (self.current_file(), self.scopes.len());
                self.bind(it.name, Bound::Macro { file, definition: it, scopes });
            }
            Stmt::CallBlock(it) => {
                self.call(&it.call);
                self.macro_body(&it.macro_decl, &[]);
            }
        }
    }

    /// `statement` is under no condition, so a file that it leads back to would never end.
    fn refuse_loop(&mut self, statement: &'a Stmt<'a>) {
        let name = match statement {
            Stmt::Include(it) => &it.name,
            Stmt::Extends(it) => &it.name,
            _ => return,
        };
        if let Some(file) = text(name).filter(|file| self.trail.contains(&(*file, ""))) {
            let way_out = "your file replaces the built-in one, so copy that one's text into it";
            self.error(name.span(), format!("{file} includes itself"), way_out.to_owned());
        }
    }

    fn for_loop(&mut self, it: &'a ForLoop<'a>) {
        let item = self.value(&it.iter).item();
        // Deeper turns of a recursive loop are over whatever it is given.
        let item = if it.recursive { Shape::any() } else { item };
        self.scoped(|walk| {
            let neighbours = ["previtem", "nextitem"].map(|name| (name, item.clone()));
            let counters = LOOP_FIELDS.iter().map(|name| (*name, Shape::any()));
            walk.bind("loop", Bound::Value(Shape::record(counters.chain(neighbours))));
            walk.assign(&it.target, item);
            walk.values(&it.filter_expr);
            walk.statements(&it.body);
        });
        self.statements(&it.else_body);
    }

    /// `arguments` are the shapes of the first parameters.
    fn macro_body(&mut self, definition: &'a Macro<'a>, arguments: &[Shape]) {
        self.scoped(|walk| {
            walk.bind("caller", Bound::Value(Shape::any()));
            for (index, parameter) in definition.args.iter().enumerate() {
                walk.assign(parameter, arguments.get(index).cloned().unwrap_or_else(Shape::any));
            }
            walk.values(&definition.defaults);
            walk.statements(&definition.body);
        });
    }

    /// The first of the named files that there is.
    fn include(&mut self, names: &'a Expr<'a>, may_be_missing: bool) {
        let written: Option<Vec<&str>> = match names {
            Expr::List(list) => list.items.iter().map(text).collect(),
            name => text(name).map(|name| vec![name]),
        };
        let Some(written) = written else {
            self.value(names);
            self.is_open = true;
            return;
        };
        match written.iter().find(|name| self.templates.contains_key(**name)) {
            Some(name) => self.file(name),
            None if may_be_missing || written.is_empty() => {}
            None => {
                let known = Vec::from_iter(self.templates.keys().copied());
                let cause = format!("there is no prompt \"{}\" to include", written[0]);
                self.error(names.span(), cause, instead_of(written[0], &known));
            }
        }
    }

    /// Another branch may have left the name as it was, so it keeps its earlier forms too.
    fn set(&mut self, target: &'a Expr<'a>, value: &'a Expr<'a>) {
        let mut shape = self.value(value);
        if let Expr::Var(name) = target
            && let Some(earlier) = self.look_up(name.id)
        {
            shape = shape.or(earlier);
        }
        self.assign(target, shape);
    }

    fn assign(&mut self, target: &'a Expr<'a>, shape: Shape) {
        match target {
            Expr::Var(name) => self.bind(name.id, Bound::Value(shape)),
            Expr::List(names) => names.items.iter().for_each(|it| self.assign(it, Shape::any())),
            Expr::Tuple(names) => names.items.iter().for_each(|it| self.assign(it, Shape::any())),
            Expr::GetAttr(field) => drop(self.value(&field.expr)),
            _ => {}
        }
    }

    fn bind(&mut self, name: &'a str, bound: Bound<'a>) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name, bound);
        }
    }

    fn bound(&self, name: &str) -> Option<&Bound<'a>> {
        self.scopes.iter().rev().find_map(|scope| scope.get(name))
    }

    fn look_up(&self, name: &str) -> Option<Shape> {
        let is_global = || {
            ["self", "super"].contains(&name) || self.environment.globals().any(|it| it.0 == name)
        };
        let shape = match self.bound(name) {
            Some(Bound::Value(shape)) => Some(shape.clone()),
            Some(Bound::Macro { .. }) => Some(Shape::any()),
            None => self.narrowed(None, self.variables.clone()).field(name),
        };
        let shape = shape.or_else(|| (self.is_open || is_global()).then(Shape::any))?;
        Some(self.narrowed(Some(name), shape))
    }

    fn narrowed(&self, owner: Option<&str>, shape: Shape) -> Shape {
        let variants = self.variants.iter().filter(|variant| variant.owner == owner);
        variants.fold(shape, |shape, variant| shape.narrowed(variant.tag, variant.word))
    }

    fn current_file(&self) -> &'a str {
        self.trail.last().map_or("", |place| place.0)
    }

    fn problem(&self, span: Span, cause: String, way_out: String) -> Problem {
        Problem::new(self.current_file(), Some(span.start_line.into()), cause, way_out)
    }

    fn error(&mut self, span: Span, cause: String, way_out: String) {
        let problem = self.problem(span, cause, way_out);
        self.problems.errors.push(problem);
    }
}

fn text<'a>(expression: &'a Expr<'a>) -> Option<&'a str> {
    match expression {
        Expr::Const(constant) => constant.value.as_str(),
        _ => None,
    }
}
