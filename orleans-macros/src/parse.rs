//! Reads an interface, and says what to write wherever it is not one.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Error, FnArg, GenericArgument, Ident, ItemTrait, LitInt, LitStr, Pat, PathArguments,
    Result, ReturnType, Signature, TraitItem, TraitItemFn, Type, parse_quote,
};

const MAX_NAME_BYTES: usize = 128;

pub(crate) struct Interface {
    pub(crate) name: String,
    pub(crate) grains: Grains,
    pub(crate) version: u32,
    /// The trait, with only those items that are at fault. They stay so that its `impl`s compile.
    pub(crate) shell: ItemTrait,
    pub(crate) methods: Vec<Method>,
    pub(crate) faults: Vec<Error>,
}

/// Which grains an interface is for.
pub(crate) enum Grains {
    /// Its own, with keys of this type.
    Keyed(Type),
    /// Those of the interface with this reference, which it extends.
    Of(Type),
}

pub(crate) struct Method {
    /// As it was written, but without the attributes that are ours.
    pub(crate) item: TraitItemFn,
    pub(crate) name: String,
    pub(crate) exclusive: bool,
    pub(crate) is_transaction: bool,
    pub(crate) arguments: Vec<Argument>,
    pub(crate) returns: Returns,
}

pub(crate) struct Argument {
    pub(crate) ident: Ident,
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) serde: Vec<Attribute>,
}

/// A return type, told apart by its syntax.
pub(crate) struct Returns {
    pub(crate) written: Type,
    pub(crate) value: Type,
    /// `None` if the method can't fail.
    pub(crate) error: Option<Type>,
    /// For what may be an alias of a result: the trait, as implemented for it, that splits it.
    pub(crate) splitter: Option<TokenStream>,
}

fn fail<T>(at: impl quote::ToTokens, message: impl std::fmt::Display) -> Result<T> {
    Err(Error::new_spanned(at, message))
}

impl Interface {
    pub(crate) fn parse(settings: TokenStream, item: TokenStream) -> Result<Self> {
        let (mut name, mut key, mut base, mut version) = (None, None, None, 1);
        let settings_parser = syn::meta::parser(|setting| {
            if setting.path.is_ident("name") {
                name = Some(wire_name(&setting.value()?.parse()?)?);
            } else if setting.path.is_ident("key") {
                key = Some(setting.value()?.parse()?);
            } else if setting.path.is_ident("extends") {
                base = Some(setting.value()?.parse()?);
            } else if setting.path.is_ident("version") {
                version = setting.value()?.parse::<LitInt>()?.base10_parse()?;
            } else {
                return Err(
                    setting.error("the settings are `name`, `key`, `extends` and `version`")
                );
            }
            Ok(())
        });
        settings_parser.parse2(settings)?;
        if let (Some(key), Some(_)) = (&key, &base) {
            return fail(
                key,
                "an extension has the key of the interface that it extends; remove `key`",
            );
        }
        let grains = key.map(Grains::Keyed).or(base.map(Grains::Of));
        let (Some(name), Some(grains)) = (name, grains) else {
            let message = "an interface needs a name and a key type: \
                           `#[orleans::interface(name = \"account\", key = String)]`";
            return Err(Error::new(Span::call_site(), message));
        };

        let mut shell: ItemTrait = syn::parse2(item)
            .map_err(|e| Error::new(e.span(), "`#[orleans::interface]` goes on a trait"))?;
        if !shell.generics.params.is_empty() {
            return fail(
                &shell.generics,
                "an interface can't be generic; name the types that it uses",
            );
        }
        let mut methods: Vec<Method> = Vec::new();
        let mut faults = Vec::new();
        for mut item in std::mem::take(&mut shell.items) {
            match Method::parse_beside(&methods, &item) {
                Ok(method) => methods.push(method),
                Err(fault) => {
                    faults.push(fault);
                    DropOurAttributes.visit_trait_item_mut(&mut item);
                    shell.items.push(item);
                }
            }
        }
        Ok(Self {
            name,
            grains,
            version,
            shell,
            methods,
            faults,
        })
    }
}

/// Removes the attributes that the compiler would not know.
struct DropOurAttributes;

impl VisitMut for DropOurAttributes {
    fn visit_attributes_mut(&mut self, attributes: &mut Vec<Attribute>) {
        attributes.retain(|a| !a.path().is_ident("orleans") && !a.path().is_ident("serde"));
    }
}

impl Method {
    fn parse_beside(others: &[Self], item: &TraitItem) -> Result<Self> {
        let TraitItem::Fn(item) = item else {
            let message = "an interface holds only `async fn` methods; move this out of the trait";
            return fail(item, message);
        };
        let method = Self::parse(item.clone())?;
        if others.iter().any(|other| other.name == method.name) {
            let message = format!(
                "two methods have the name `{}` on the wire; change one with `#[orleans(name = \"...\")]`",
                method.name
            );
            return fail(&item.sig.ident, message);
        }
        Ok(method)
    }

    fn parse(mut item: TraitItemFn) -> Result<Self> {
        let mut is_transaction = false;
        let name = take_settings(&mut item.attrs, &item.sig.ident, Some(&mut is_transaction))?;
        if let Some(cfg) = item.attrs.iter().find(|a| a.path().is_ident("cfg")) {
            return fail(
                cfg,
                "an interface is the same in every build; remove the `cfg`",
            );
        }
        let signature = &mut item.sig;
        if signature.asyncness.is_none() || signature.unsafety.is_some() {
            return fail(signature.fn_token, "write this method as a safe `async fn`");
        }
        if !signature.generics.params.is_empty() {
            let message = "a grain method can't be generic; name the types that it takes";
            return fail(&signature.generics, message);
        }
        let exclusive = is_exclusive(signature)?;
        let mut arguments: Vec<Argument> = Vec::new();
        for input in &mut signature.inputs {
            if let FnArg::Typed(input) = input {
                let argument = Argument::parse(input)?;
                if arguments.iter().any(|other| other.name == argument.name) {
                    let message = format!(
                        "two arguments have the name `{}` on the wire; rename one",
                        argument.name
                    );
                    return fail(argument.ident, message);
                }
                arguments.push(argument);
            }
        }
        let returns = Returns::parse(&signature.output)?;
        if is_transaction && type_arguments(&returns.value, "Updates").is_some() {
            let message = "a transaction ends when it returns, so it can't give a stream; \
                           return `Updates` from a plain method";
            return fail(&returns.value, message);
        }
        Ok(Self {
            returns,
            item,
            name,
            exclusive: exclusive || is_transaction,
            is_transaction,
            arguments,
        })
    }
}

fn is_exclusive(signature: &Signature) -> Result<bool> {
    let message = "a grain method takes `&self`, to overlap others, or `&mut self`, to run alone";
    match signature.receiver() {
        Some(receiver) if receiver.reference.is_some() => Ok(receiver.mutability.is_some()),
        Some(receiver) => fail(receiver, message),
        None => fail(&signature.ident, message),
    }
}

impl Argument {
    fn parse(input: &mut syn::PatType) -> Result<Self> {
        let Pat::Ident(pattern) = &*input.pat else {
            let message = "give this argument a plain name, which is how it goes on the wire";
            return fail(&input.pat, message);
        };
        check_owned(&input.ty)?;
        let is_serde = |attribute: &mut Attribute| attribute.path().is_ident("serde");
        Ok(Self {
            ident: pattern.ident.clone(),
            name: take_settings(&mut input.attrs, &pattern.ident, None)?,
            serde: input.attrs.extract_if(.., is_serde).collect(),
            ty: (*input.ty).clone(),
        })
    }
}

impl Returns {
    fn parse(output: &ReturnType) -> Result<Self> {
        let written = match output {
            ReturnType::Default => parse_quote!(()),
            ReturnType::Type(_, written) => (**written).clone(),
        };
        if may_be_alias(&written) {
            check_owned(&written)?;
            return Ok(Self::probed(written));
        }
        let (value, error) = match type_arguments(&written, "Result").as_deref() {
            None => (written.clone(), None),
            Some([value]) => ((*value).clone(), Some(parse_quote!(::orleans::Error))),
            Some([value, error]) if type_arguments(error, "CallError").is_some() => {
                ((*value).clone(), Some((*error).clone()))
            }
            Some(_) => {
                let message = "write `Result<T>`, or `Result<T, CallError<E>>` for an error type \
                               of your own: any call can also fail on its way";
                return fail(&written, message);
            }
        };
        check_owned(&value)?;
        error.as_ref().map_or(Ok(()), check_owned)?;
        Ok(Self {
            written,
            value,
            error,
            splitter: None,
        })
    }

    /// Leaves it to the compiler to say whether `written` is a result.
    fn probed(written: Type) -> Self {
        let is_result = quote::quote!({
            #[allow(unused_imports)]
            use ::orleans::__private::Plain as _;
            ::orleans::__private::Probe::<#written>::IS_RESULT
        });
        let splitter = quote::quote!(<#written as ::orleans::__private::Returned<#is_result>>);
        Self {
            value: parse_quote!(#splitter::Value),
            error: Some(parse_quote!(#splitter::Error)),
            splitter: Some(splitter),
            written,
        }
    }
}

/// Whether `ty` is named like `WalletResult<T>`, or is a `Result` with no arguments.
fn may_be_alias(ty: &Type) -> bool {
    match ty {
        Type::Path(path) => path.path.segments.last().is_some_and(|last| {
            last.ident.to_string().ends_with("Result")
                && (last.ident != "Result" || last.arguments.is_none())
        }),
        Type::Group(group) => may_be_alias(&group.elem),
        _ => false,
    }
}

/// The types between the angle brackets, if `ty` is a path that ends in `name`.
fn type_arguments<'a>(ty: &'a Type, name: &str) -> Option<Vec<&'a Type>> {
    let last = match ty {
        Type::Path(path) => path
            .path
            .segments
            .last()
            .filter(|last| last.ident == name)?,
        Type::Group(group) => return type_arguments(&group.elem, name),
        _ => return None,
    };
    let PathArguments::AngleBracketed(bracketed) = &last.arguments else {
        return None;
    };
    let types = bracketed.args.iter().filter_map(|argument| match argument {
        GenericArgument::Type(ty) => Some(ty),
        _ => None,
    });
    Some(types.collect())
}

/// Refuses a type that can't go in a call, or that holds one that can't.
fn check_owned(ty: &Type) -> Result<()> {
    struct Search(Result<()>);

    impl VisitMut for Search {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            let message = match ty {
                Type::Reference(_) => {
                    "a call may cross threads and machines, so use an owned type, \
                     such as `String` for `&str`"
                }
                Type::ImplTrait(_) => {
                    "a grain method can't be generic; name the type, or `Updates<T>` for a stream"
                }
                Type::Path(path) if path.path.segments.iter().any(|part| part.ident == "Self") => {
                    "a grain stays in its silo; to pass it, use its reference, \
                     such as `AccountRef` for `Account`"
                }
                _ => return visit_mut::visit_type_mut(self, ty),
            };
            self.0 = fail(ty, message);
        }
    }

    let mut search = Search(Ok(()));
    search.visit_type_mut(&mut ty.clone());
    search.0
}

/// Removes `#[orleans(...)]`, and gives the name that it sets or else the item's own. Only a method
/// has an `is_transaction`.
fn take_settings(
    attributes: &mut Vec<Attribute>,
    ident: &Ident,
    mut is_transaction: Option<&mut bool>,
) -> Result<String> {
    let mut name = ident.unraw().to_string();
    for attribute in attributes.extract_if(.., |attribute| attribute.path().is_ident("orleans")) {
        attribute.parse_nested_meta(|setting| {
            match &mut is_transaction {
                _ if setting.path.is_ident("name") => name = wire_name(&setting.value()?.parse()?)?,
                Some(is_set) if setting.path.is_ident("transaction") => **is_set = true,
                Some(_) => {
                    let message = "the settings here are `name = \"...\"` and `transaction`";
                    return Err(setting.error(message));
                }
                None => return Err(setting.error("the only setting here is `name = \"...\"`")),
            }
            Ok(())
        })?;
    }
    if name.len() > MAX_NAME_BYTES {
        return Err(Error::new(ident.span(), "a name has at most 128 bytes"));
    }
    Ok(name)
}

fn wire_name(literal: &LitStr) -> Result<String> {
    let name = literal.value();
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
    if name.is_empty() || name.len() > MAX_NAME_BYTES || !name.bytes().all(is_allowed) {
        let message = "a name is 1 to 128 ASCII letters, digits, `_`, `-` or `.`";
        return Err(Error::new(Spanned::span(literal), message));
    }
    Ok(name)
}
