//! What the highlighter knows of each family of languages.

/// A comment or string that may span lines.
#[derive(Clone, Copy)]
pub struct Block {
    pub start: &'static str,
    pub end: &'static str,
    pub is_comment: bool,
}

pub struct Language {
    names: &'static str,
    keywords: &'static str,
    ignores_case: bool,
    pub comment: Option<&'static str>,
    pub blocks: &'static [Block],
    pub quotes: &'static str,
    /// It is data, made of keys and values.
    pub has_keys: bool,
    /// Its words may hold dashes.
    pub has_dashes: bool,
}

impl Language {
    pub fn is_keyword(&self, word: &str) -> bool {
        let is_word = |k: &str| k == word || (self.ignores_case && k.eq_ignore_ascii_case(word));
        self.keywords.split(' ').any(is_word)
    }
}

pub fn find(name: &str) -> Option<&'static Language> {
    LANGUAGES
        .iter()
        .find(|language| language.names.split(' ').any(|n| n.eq_ignore_ascii_case(name)))
}

const fn comment(start: &'static str, end: &'static str) -> Block {
    Block { start, end, is_comment: true }
}

const fn string(mark: &'static str) -> Block {
    Block { start: mark, end: mark, is_comment: false }
}

const LIKE_C: Language = Language {
    names: "",
    keywords: "",
    ignores_case: false,
    comment: Some("//"),
    blocks: &[comment("/*", "*/")],
    quotes: "\"'",
    has_keys: false,
    has_dashes: false,
};
const SCRIPT: Language = Language { comment: Some("#"), blocks: &[], ..LIKE_C };

static LANGUAGES: [Language; 15] = [
    Language {
        names: "rust rs",
        keywords: "as async await break const continue crate dyn else enum extern false fn for if \
            impl in let loop match mod move mut pub ref return self static struct super trait true \
            type unsafe use where while",
        quotes: "\"",
        ..LIKE_C
    },
    Language {
        names: "javascript js jsx mjs cjs typescript ts tsx mts",
        keywords: "as async await break case catch class const continue default delete do else \
            enum export extends false finally for from function if implements import in instanceof \
            interface let new null of private public readonly return static super switch this \
            throw true try type typeof undefined var void while yield",
        blocks: &[comment("/*", "*/"), string("`")],
        ..LIKE_C
    },
    Language {
        names: "go golang",
        keywords: "break case chan const continue default defer else fallthrough false for func go \
            goto if import interface map nil package range return select struct switch true type var",
        blocks: &[comment("/*", "*/"), string("`")],
        ..LIKE_C
    },
    Language {
        names: "c h cpp c++ cc cxx hpp objc java cs csharp dart php proto",
        keywords: "abstract auto bool boolean break case catch char class const constexpr continue \
            default define delete do double else enum extends extern false final finally float for \
            foreach function goto if implements import include inline int interface long namespace \
            new null nullptr override package private protected public return short signed sizeof \
            static struct switch template this throw throws true try typedef typename union \
            unsigned using var virtual void volatile while",
        ..LIKE_C
    },
    Language {
        names: "kotlin kt kts swift scala zig groovy gradle",
        keywords: "as async await break case catch class const continue def defer do else enum \
            extension false fn for fun func guard if import in init interface is let match nil null \
            object override package private protocol pub public return self static struct switch \
            this throw throws trait true try val var when while",
        blocks: &[comment("/*", "*/"), string("\"\"\"")],
        ..LIKE_C
    },
    Language {
        names: "python py pyi",
        keywords: "False None True and as assert async await break case class continue def del \
            elif else except finally for from global if import in is lambda match nonlocal not or \
            pass raise return self try while with yield",
        blocks: &[string("\"\"\""), string("'''")],
        ..SCRIPT
    },
    Language {
        names: "ruby rb elixir ex exs perl pl r julia jl nix",
        keywords: "and begin case class def defmodule defp do else elsif end ensure false fn for \
            function if import in let module my nil not or require rescue return self sub then \
            true unless until use when while with yield",
        ..SCRIPT
    },
    Language {
        names: "sh bash zsh fish shell console make makefile dockerfile",
        keywords: "ARG CMD COPY ENTRYPOINT ENV EXPOSE FROM RUN WORKDIR case do done elif else esac \
            export fi for function if in local return set then until while",
        has_dashes: true,
        ..SCRIPT
    },
    Language {
        names: "lua",
        keywords: "and break do else elseif end false for function goto if in local nil not or \
            repeat return then true until while",
        comment: Some("--"),
        blocks: &[comment("--[[", "]]")],
        ..SCRIPT
    },
    Language {
        names: "haskell hs elm",
        keywords: "case class data deriving do else if import in instance let module newtype of \
            then type where",
        comment: Some("--"),
        blocks: &[comment("{-", "-}")],
        quotes: "\"",
        ..SCRIPT
    },
    Language {
        names: "sql",
        keywords: "alter and as asc by case create delete desc distinct drop else end exists from \
            group having in index inner insert into is join key left like limit not null on or \
            order primary references select set table then union update values when where with",
        ignores_case: true,
        comment: Some("--"),
        ..LIKE_C
    },
    Language {
        names: "json jsonc jsonl json5",
        keywords: "false null true",
        has_keys: true,
        ..LIKE_C
    },
    Language {
        names: "yaml yml toml ini conf env hcl tf terraform",
        keywords: "false null true",
        has_keys: true,
        has_dashes: true,
        ..SCRIPT
    },
    Language { names: "css scss less", has_keys: true, has_dashes: true, ..LIKE_C },
    Language {
        names: "html xml svg vue svelte",
        keywords: "a body button div footer form h1 h2 h3 head header html img input label li link \
            main meta nav p script section span style table td template th title tr ul",
        comment: None,
        blocks: &[comment("<!--", "-->")],
        quotes: "\"",
        has_dashes: true,
        ..LIKE_C
    },
];
