//! Parses the `kernels` key: the user's own kernels, each of which becomes a backend.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::ParseError;
use super::node::{Field, Node, find};
use super::{KnownBackend, backends, kernel_arguments, keys, numbers, words};
use crate::backend::user::{
    Additions, Argument, Code, Definition, Expression, Geometry, LATER_VARIABLES, PythonSource, TYPE_NAMES, UserKernel,
    VARIABLES,
};
use crate::cuda::compile::{Source, hash_file, names_in};
use crate::problem::spellings::{parse_precision, parse_transpose};
use crate::problem::{Layout, Op, Role, Transpose, spellings};
use crate::text::{choose, is_same_word, quoted, unknown};

/// Reads the kernels, and adds a backend to `known` for each. `folder` is the folder of the job file.
pub fn read(node: &Node, folder: &Path, known: &mut Vec<KnownBackend>) -> Result<Vec<UserKernel>, ParseError> {
    let mut kernels = Vec::new();
    for field in node.fields("a map from names to kernels, such as `mine: {source: my.cu, ...}`", &Ok)? {
        let name = field.name;
        if name.len() > 100 || !name.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c)) {
            return Err(field.key.error(format!(
                "the kernel name {} is not one short word. Use letters, digits, - and _",
                quoted(name)
            )));
        }
        if let Some(taken) = known.iter().find(|backend| is_same_word(&backend.name, name)) {
            return Err(field
                .key
                .error(format!("there is a backend named {} already. Give the kernel another name", taken.name)));
        }
        let fields = keys::KERNEL.fields(field.value)?;
        let of_map = |map: &Node| backends::param_axes(map.fields("a map such as `{TILE: [16, 32]}`", &macro_name)?);
        let params = backends::param_sets(find(&fields, "params").map(|field| field.value), of_map)?;
        let parameters: Vec<String> = params[0].iter().map(|(name, _)| name.clone()).collect();
        let reader =
            Reader { name, key: field.key, fields: &fields, folder, parameters: &parameters, lets: Vec::new() };
        let kernel = reader.with_lets()?.kernel()?;
        if let Some((unused, params)) = kernel.unused(&parameters).zip(find(&fields, "params")) {
            return Err(params
                .key
                .error(format!("neither the source nor the launch uses the parameter {unused}. Check its spelling")));
        }
        kernels.push(kernel);
        known.push(KnownBackend { name: name.into(), has_tiles: false, parameters, takes_numbers: false, params });
    }
    Ok(kernels)
}

fn macro_name(name: &str) -> Result<&str, String> {
    if names_in(name).next() != Some(0..name.len()) {
        return Err(format!("{} is not a name that C allows. Use letters, digits and _", quoted(name)));
    }
    if VARIABLES.iter().chain(&TYPE_NAMES).chain(&["a", "b", "c"]).any(|taken| *taken == name) {
        return Err(format!("the name `{name}` is the runner's own. Choose another, such as {}", name.to_uppercase()));
    }
    Ok(name)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Entry,
    Launcher,
    Python,
}

struct Reader<'a> {
    name: &'a str,
    key: &'a Node,
    fields: &'a [Field<'a>],
    folder: &'a Path,
    parameters: &'a [String],
    /// The names that `let` defines, with their values.
    lets: Vec<(String, Expression)>,
}

impl Reader<'_> {
    fn get(&self, key: &str) -> Option<&Node> {
        find(self.fields, key).map(|field| field.value)
    }

    fn require(&self, key: &str, example: &str) -> Result<&Node, ParseError> {
        self.get(key).ok_or_else(|| {
            self.key.error(format!("the kernel {} has no `{key}`. Add one, such as `{key}: {example}`", self.name))
        })
    }

    fn forbid(&self, keys: &[&str], why: &str) -> Result<(), ParseError> {
        let stated = keys.iter().find_map(|key| find(self.fields, key));
        stated.map_or(Ok(()), |field| {
            Err(field.key.error(format!("`{}` does not go with {why}. Remove one of them", field.name)))
        })
    }

    /// Parses the value or the list of values of `key`. Returns None if the key is absent.
    fn list<T>(&self, key: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<Option<Vec<T>>, ParseError> {
        self.get(key).map(|node| node.items()?.iter().map(|item| item.parse(&parse)).collect()).transpose()
    }

    /// Reads `let`, in which each value may use the names before it.
    fn with_lets(mut self) -> Result<Self, ParseError> {
        let Some(node) = find(self.fields, "let").map(|field| field.value) else { return Ok(self) };
        for Field { name, key, value, .. } in node.fields("a map such as `{THREADS: 2 * BM}`", &macro_name)? {
            if self.resolve(name).is_ok_and(|taken| taken == name) {
                return Err(key.error(format!("{name} has a value already. Choose another name")));
            }
            let expression = value.parse(|text| self.expression(text, true))?;
            self.lets.push((name.to_owned(), expression));
        }
        Ok(self)
    }

    /// The kind of kernel, from the key that only this kind has. Refuses the keys that do not go with it.
    fn kind(&self) -> Result<Kind, ParseError> {
        const OF_ENTRY: &[&str] = &["entry", "grid", "block", "shared_bytes", "cluster"];
        if self.get("python").is_some() {
            let of_cuda = ["source", "launcher", "library", "options", "defines", "workspace_bytes"];
            return self.forbid(&[OF_ENTRY, &of_cuda].concat(), "`python`").map(|()| Kind::Python);
        }
        let is_python_file = self.get("source").is_some_and(|node| node.text().is_ok_and(|it| it.ends_with(".py")));
        if let Some(field) = find(self.fields, "source").filter(|_| is_python_file) {
            return Err(field.key.error("a Python file goes under `python`, and its function under `function`"));
        }
        if let Some(field) = ["function", "device", "compile_timeout"].iter().find_map(|key| find(self.fields, key)) {
            let cure = "Add `python: FILE`. CUDA code has `entry` or `launcher`";
            return Err(field.key.error(format!("`{}` is for a Python kernel. {cure}", field.name)));
        }
        match self.get("launcher").or(self.get("library")) {
            Some(_) => self.forbid(OF_ENTRY, "`launcher`").map(|()| Kind::Launcher),
            None => self.forbid(&["prepare"], "`entry`, only with `launcher` or `python`").map(|()| Kind::Entry),
        }
    }

    fn additions(&self, kind: Kind) -> Result<Additions, ParseError> {
        let parse =
            |key, parse: &dyn Fn(&str) -> Result<String, String>| self.get(key).map(|it| it.parse(parse)).transpose();
        let device = self.get("device").map(|node| node.parse(|text| choose("device", text, words::DEVICES)));
        let timeout =
            self.get("compile_timeout").map(|node| node.parse(|text| numbers::duration("compile_timeout", text)));
        Ok(Additions {
            cluster: self.extents("cluster")?,
            workspace_bytes: self.fixed_expression("workspace_bytes")?,
            prepare: parse("prepare", &|text| function_name(text, kind))?,
            is_on_cpu: device.transpose()?.unwrap_or(false),
            compile_timeout: timeout.transpose()?,
        })
    }

    fn kernel(&self) -> Result<UserKernel, ParseError> {
        let kind = self.kind()?;
        let (function, launch) = match kind {
            Kind::Entry => (self.require("entry", "my_gemm")?, Some(self.geometry()?)),
            Kind::Launcher => (self.require("launcher", "my_gemm")?, None),
            Kind::Python => (self.require("function", "matmul")?, None),
        };
        if kind == Kind::Entry {
            self.require("args", "[m, n, k, a, b, c]")?;
        }
        // A Python function is given views, whose strides say how the matrices lie.
        let ops = [Op::N, Op::T, Op::C];
        let (layouts, transposes) = match kind {
            Kind::Python => (vec![Layout::Row, Layout::Col], ops.map(|a| ops.map(|b| Transpose { a, b })).concat()),
            _ => (vec![Layout::Row], vec![Transpose::NN]),
        };
        let sums_in_f16 =
            self.get("accumulate").map(|node| node.parse(|text| choose("accumulator", text, words::ACCUMULATORS)));
        let needs_zeroed_c =
            self.get("needs_zeroed_c").map(|node| node.parse(|text| choose("answer", text, spellings::TRUTHS)));
        Ok(UserKernel {
            name: self.name.into(),
            code: self.code(kind)?,
            function: function.parse(|text| function_name(text, kind))?,
            launch,
            args: self.args(kind)?,
            defines: self.defines()?,
            requires: self.list("requires", |text| self.expression(text, true))?.unwrap_or_default(),
            precisions: self.list("precisions", parse_precision)?,
            layouts: self.list("layouts", |text| choose("layout", text, spellings::LAYOUTS))?.unwrap_or(layouts),
            transposes: self.list("transposes", parse_transpose)?.unwrap_or(transposes),
            sums_in_f16: sums_in_f16.transpose()?.unwrap_or(false),
            needs_zeroed_c: needs_zeroed_c.transpose()?.unwrap_or(false),
            additions: self.additions(kind)?,
        })
    }

    fn code(&self, kind: Kind) -> Result<Code, ParseError> {
        let unreadable =
            |path: &Path, error| format!("cannot read {}: {error}. Paths are relative to the job file", path.display());
        let built = |node: &Node, code: fn(PathBuf, u64) -> Code| {
            node.parse(|text| {
                let path = self.folder.join(text);
                let found = hash_file(&path).and_then(|hash| Ok(code(path.canonicalize()?, hash)));
                found.map_err(|error| unreadable(&path, error))
            })
        };
        if let Some(library) = self.get("library") {
            self.forbid(&["source", "include", "options", "defines"], "`library`, which is built already")?;
            return built(library, Code::Library);
        }
        let folder = |text: &str| -> Result<PathBuf, String> {
            let path = self.folder.join(text);
            if path.is_dir() {
                Ok(path)
            } else {
                Err(format!("{} is not a folder. Paths are relative to the job file", path.display()))
            }
        };
        let include = self.list("include", folder)?.unwrap_or_default();
        if let Some(file) = self.get("python") {
            return file.parse(|text| {
                let path = self.folder.join(text);
                PythonSource::read(&path, include).map(Code::Python).map_err(|error| unreadable(&path, error))
            });
        }
        let file = self.require("source", "my_gemm.cu")?;
        let suffix = Path::new(file.text()?).extension().unwrap_or_default().to_ascii_lowercase();
        if suffix == "ptx" || suffix == "cubin" {
            if kind == Kind::Launcher {
                return Err(file.error("PTX and cubins have no host code. Write `entry` in place of `launcher`"));
            }
            // Their pointers have no types, from which the precision would follow.
            self.require("precisions", "f32")?;
        }
        if suffix == "cubin" {
            self.forbid(&["include", "options", "defines"], "a cubin, which is built already")?;
            return built(file, Code::Cubin);
        }
        let options = self.list("options", option_words)?.unwrap_or_default().concat();
        file.parse(|text| {
            let path = self.folder.join(text);
            let source = Source::read(path.clone(), self.folder, include, options);
            source.map(|source| Code::Source(Arc::new(source))).map_err(|error| unreadable(&path, error))
        })
    }

    /// Resolves a name in an expression. The job's own names match case-sensitively and are tried first. Those of
    /// [`VARIABLES`] match in any letter case.
    fn resolve(&self, name: &str) -> Result<String, String> {
        let own = || self.parameters.iter().chain(self.lets.iter().map(|(name, _)| name));
        let names = || own().map(String::as_str).chain(VARIABLES).chain(LATER_VARIABLES);
        let variable = || VARIABLES.into_iter().find(|variable| variable.eq_ignore_ascii_case(name));
        let found = names().find(|known| *known == name).or_else(variable);
        found.map(String::from).ok_or_else(|| unknown("name", name, names(), &names().collect::<Vec<_>>()))
    }

    fn expression(&self, text: &str, may_use_scalars: bool) -> Result<Expression, String> {
        let expression = Expression::parse(text, |name| self.resolve(name))?.expanded(&self.lets)?;
        match ["alpha", "beta"].into_iter().find(|scalar| !may_use_scalars && expression.uses(scalar)) {
            Some(scalar) => Err(format!("the checks call a kernel with other values of {scalar}. Pass it in `args`")),
            None => Ok(expression),
        }
    }

    /// The value of `key`, which must be the same for all values of alpha and beta.
    fn fixed_expression(&self, key: &str) -> Result<Option<Expression>, ParseError> {
        self.get(key).map(|node| node.parse(|text| self.expression(text, false))).transpose()
    }

    fn extents(&self, key: &str) -> Result<Vec<Expression>, ParseError> {
        let extents = self.list(key, |text| self.expression(text, false))?.unwrap_or_default();
        match self.get(key).filter(|_| extents.len() > 3) {
            Some(node) => Err(node.error(format!("`{key}` has {} values. Give x, y and z at most", extents.len()))),
            None => Ok(extents),
        }
    }

    fn geometry(&self) -> Result<Geometry, ParseError> {
        let extents = |key, example| self.require(key, example).and_then(|_| self.extents(key));
        Ok(Geometry {
            block: extents("block", "[16, 16]")?,
            grid: extents("grid", "[ceil(n / 16), ceil(m / 16)]")?,
            shared_bytes: self.fixed_expression("shared_bytes")?,
        })
    }

    fn args(&self, kind: Kind) -> Result<Option<Vec<Argument>>, ParseError> {
        let argument = |text: &str| match kernel_arguments::parse(text, self.resolve(text).is_ok(), |text, scalars| {
            self.expression(text, scalars)
        })? {
            Argument::TensorMap(_) if kind != Kind::Entry => Err("`tma` is an argument of an `entry` only".to_owned()),
            Argument::Workspace if kind == Kind::Python => Err("a Python function allocates its own workspace".into()),
            Argument::Workspace if self.get("workspace_bytes").is_none() => {
                Err("the workspace has no size. Add one, such as `workspace_bytes: 4 * m * n`".into())
            }
            argument => Ok(argument),
        };
        // A launcher with no `args` takes everything, and one with an empty list takes only the plain product.
        if kind == Kind::Launcher && self.get("args").is_some_and(Node::is_empty_list) {
            return Ok(Some(Vec::new()));
        }
        let Some((args, node)) = self.list("args", argument)?.zip(self.get("args")) else {
            return Ok((kind == Kind::Python).then(|| [Role::A, Role::B].map(Argument::Matrix).into()));
        };
        let uses_beta = args.iter().any(|arg| matches!(arg, Argument::Number(it) if it.uses("beta")));
        let is_needed = |role: Role| match kind {
            Kind::Entry => true,
            Kind::Launcher => false,
            Kind::Python => role.is_input() || uses_beta,
        };
        let has_workspace = args.iter().any(|arg| matches!(arg, Argument::Workspace));
        match Role::MATRICES
            .into_iter()
            .find(|&role| is_needed(role) && args.iter().all(|arg| arg.role() != Some(role)))
        {
            Some(absent) => {
                Err(node
                    .error(format!("`args` lacks the matrix {absent}. List each of the kernel's parameters, in order")))
            }
            None if kind == Kind::Entry && !has_workspace && self.get("workspace_bytes").is_some() => {
                Err(node.error("`args` lacks `workspace`, although there are `workspace_bytes`"))
            }
            None => Ok(Some(args)),
        }
    }

    fn defines(&self) -> Result<Vec<(String, Definition)>, ParseError> {
        let Some(node) = self.get("defines") else { return Ok(Vec::new()) };
        let definition = |text: &str| {
            let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "_: ".contains(c))
                && names_in(text).next().is_some_and(|at| at.start == 0);
            if is_word && self.resolve(text).is_err() {
                Ok(Definition::Word(text.into()))
            } else {
                self.expression(text, false).map(Definition::Number)
            }
        };
        let define = |field: Field| {
            if self.parameters.iter().any(|name| name == field.name) {
                return Err(field.key.error(format!("{} is in `params` too. Keep one of them", field.name)));
            }
            Ok((field.name.to_owned(), field.value.parse(definition)?))
        };
        node.fields("a map such as `{SIZE: n}`", &macro_name)?.into_iter().map(define).collect()
    }
}

fn option_words(text: &str) -> Result<Vec<String>, String> {
    let words = shlex::split(text).ok_or_else(|| format!("the option {} has an open quote. Close it", quoted(text)))?;
    let is_target = |word: &String| {
        ["-arch", "-gencode", "-code", "--gpu-", "--generate-code"].iter().any(|it| word.starts_with(it))
    };
    if words.iter().any(is_target) {
        return Err(format!(
            "the option {} sets the architecture, which is always the GPU's own. Remove it",
            quoted(text)
        ));
    }
    // Drop the options that disable warnings. The user never sees warnings, and the runner needs the compiler's warning
    // about a redefined macro.
    Ok(words.into_iter().filter(|word| word != "-w" && word != "--disable-warnings").collect())
}

fn function_name(text: &str, kind: Kind) -> Result<String, String> {
    if kind == Kind::Python {
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        let refusal =
            || format!("{} is not the name of a Python function or class. Write one like `matmul`", quoted(text));
        return text.split('.').all(is_name).then(|| text.to_owned()).ok_or_else(refusal);
    }
    if text.matches('<').count() != text.matches('>').count()
        || !text.chars().all(|c| c.is_ascii_alphanumeric() || "_$:<>, *+-/()".contains(c))
    {
        return Err(format!(
            "{} is not a function's name. Write `sgemm` or `sgemm<BM, BN>`; inside {{ }}, in quotes",
            quoted(text)
        ));
    }
    Ok(text.to_owned())
}
