// Package resolve binds the names of a syntax tree, and reports every static error.
//
// A [Loader] finds modules and reads each once. A [Scope] takes `use`, `const`, `fn` and `define`
// statements in order, and each sees only those before it. A scope turns a script or expression
// into a [Program] in one pass, from the leaves up; a node whose operands are all constant is
// compiled, run and replaced by its value, so folding and running can never disagree.
//
// A loader and its scopes belong to one goroutine. Errors with a place are [*syntax.Error].
package resolve

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"temblor/codec"
	"temblor/codec/spell"
	"temblor/codec/value"
	"temblor/pipeline/stdlib"
	"temblor/pipeline/syntax"
)

// Loader reads programs and the modules that they use.
type Loader struct {
	path     []string
	limits   codec.Limits
	builtins map[string]*Scope
	files    map[string]*Scope // by real path
	// Instance is the agent's name, for constant expressions that ask.
	Instance string
	// Files is where programs are read from.
	Files  Files
	arena  value.Arena
	folded int // bytes of constants built so far
}

// NewLoader returns a loader that looks for modules in the standard library, then in the folders
// of searchPath, which has the form of TREMOR_PATH, and then beside the program.
func NewLoader(searchPath string, limits codec.Limits) *Loader {
	path := slices.DeleteFunc(filepath.SplitList(searchPath), func(dir string) bool { return dir == "" })
	return &Loader{Files: Disk{}, path: path, limits: limits, builtins: map[string]*Scope{}, files: map[string]*Scope{}}
}

// Limits returns the limits that the loader's programs run under.
func (l *Loader) Limits() codec.Limits { return l.limits }

var extensions = [...]string{syntax.ScriptFile: ".tremor", syntax.QueryFile: ".trickle", syntax.DeployFile: ".troy"}

// Load parses a .tremor, .trickle or .troy file, and returns it with an empty scope for its statements.
func (l *Loader) Load(path string) (*syntax.File, *Scope, error) {
	kind := slices.Index(extensions[:], filepath.Ext(path))
	if kind < 0 {
		return nil, nil, fmt.Errorf("%s: the name of a program must end in one of %s", path, strings.Join(extensions[:], ", "))
	}
	source, err := l.Files.Read(path)
	if err != nil {
		return nil, nil, err
	}
	return l.Parse(source, syntax.FileKind(kind))
}

// Parse is Load for a source in memory. Modules are looked for beside the path that is its name.
func (l *Loader) Parse(source *syntax.Source, kind syntax.FileKind) (*syntax.File, *Scope, error) {
	file, err := syntax.Parse(source, kind, l.limits)
	if err != nil {
		return nil, nil, err
	}
	return file, &Scope{loader: l, origin: &origin{name: source.Name, real: l.Files.Real(source.Name)}}, nil
}

// origin is a file, and the chain of files that imported it.
type origin struct {
	name, real string
	importer   *origin
}

// chain lists the names from the program down to o.
func (o *origin) chain() []string {
	var names []string
	for ; o != nil; o = o.importer {
		names = append(names, o.name)
	}
	slices.Reverse(names)
	return names
}

// module loads what an import names.
func (l *Loader) module(imported syntax.Import, importer *origin) *Scope {
	name := strings.Join(imported.Path, "::")
	if m := l.builtin(name); m != nil {
		return m
	}
	chain := importer.chain()
	if len(chain) > l.nesting() {
		panic(syntax.At(imported, l.limits.TooDeep()))
	}
	folders := slices.Compact(append(slices.Clone(l.path), filepath.Dir(chain[0]), filepath.Dir(importer.name)))
	for _, extension := range extensions {
		for _, folder := range folders {
			path := filepath.Join(folder, filepath.Join(imported.Path...)+extension)
			if l.Files.Has(path) {
				return l.fileModule(imported, &origin{path, l.Files.Real(path), importer})
			}
		}
	}
	hint := fmt.Sprintf("there is no %s.tremor, .trickle or .troy in %s; TREMOR_PATH adds folders",
		filepath.Join(imported.Path...), strings.Join(folders, ", "))
	if closest := spell.Closest(name, stdlib.Paths()); closest != "" {
		hint = "did you mean `" + closest + "`?"
	} else if l.builtin("std::"+name) != nil {
		hint = "did you mean `std::" + name + "`?"
	}
	panic(syntax.Errorf(imported, "cannot find the module `%s`", name).WithHint(hint))
}

// nesting is the limit on the depth of program text.
func (l *Loader) nesting() int { return max(l.limits.Depth, codec.DefaultLimits().Depth) }

func (l *Loader) fileModule(imported syntax.Import, file *origin) *Scope {
	for o := file.importer; o != nil; o = o.importer {
		if o.real == file.real {
			panic(syntax.Errorf(imported, "these files use each other in a cycle: %s", strings.Join(file.chain(), " -> ")))
		}
	}
	if m, found := l.files[file.real]; found {
		return m
	}
	m := &Scope{loader: l, origin: file}
	source, err := l.Files.Read(file.name)
	if err != nil {
		panic(syntax.At(imported, err))
	}
	if err := m.declareModule(source); err != nil {
		panic(syntax.At(imported, err).From(imported))
	}
	l.files[file.real] = m
	return m
}

func (s *Scope) declareModule(source *syntax.Source) (err error) {
	file, err := syntax.Parse(source, syntax.ModuleFile, s.loader.limits)
	if err != nil {
		return err
	}
	defer syntax.Catch(&err)
	for _, stmt := range file.Stmts {
		s.declare(stmt)
	}
	return nil
}

// builtin returns a module of the standard library, or nil.
func (l *Loader) builtin(path string) *Scope {
	if m, found := l.builtins[path]; found {
		return m
	}
	library, found := stdlib.Lookup(path)
	if !found {
		return nil
	}
	m := &Scope{loader: l, origin: &origin{name: "<" + path + ">"}, library: path}
	l.builtins[path] = m
	for i := range library.Functions {
		f := &library.Functions[i]
		m.put(key{functions, f.Name}, entry{native: f, nativeName: path + "::" + f.Name})
	}
	for _, c := range library.Constants {
		m.put(key{constants, c.Name}, entry{constant: c.Value})
	}
	if err := m.declareModule(syntax.NewSource(m.origin.name, []byte(library.Source))); err != nil {
		panic(syntax.At(syntax.Span{}, err))
	}
	return m
}
