//! Writes the trait, its reference, and the glue between them.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, parse_quote};

use crate::parse::{Grains, Interface, Method};

pub(crate) fn interface(interface: &Interface) -> TokenStream {
    let Interface {
        shell,
        methods,
        faults,
        ..
    } = interface;
    let faults = faults.iter().map(syn::Error::to_compile_error);
    let (visibility, trait_name) = (&shell.vis, &shell.ident);
    let reference = format_ident!("{trait_name}Ref");
    let reference_doc = format!("A reference to a grain that implements [`{trait_name}`].");
    let count = methods.len();

    let mut contract = shell.clone();
    contract.items.extend(methods.iter().map(trait_method));
    contract.colon_token.get_or_insert_default();
    contract
        .supertraits
        .push(parse_quote!(::core::marker::Send));
    contract
        .supertraits
        .push(parse_quote!(::core::marker::Sync));

    let each = |write: fn(&Glue) -> TokenStream| {
        let glue = methods.iter().enumerate().map(|(index, method)| Glue {
            interface,
            method,
            index,
            arguments: format_ident!("__Arguments{index}"),
        });
        glue.map(|glue| write(&glue)).collect::<Vec<_>>()
    };
    let structs = each(|glue| glue.arguments_struct());
    let descriptions = each(|glue| glue.description());
    let callers = each(|glue| glue.caller());
    let arms = each(|glue| glue.dispatch_arm());
    let standard_traits = standard_traits(&reference);
    let Grounds {
        inner,
        key,
        name,
        statics,
        inherited,
        wrap,
        unwrap,
        bound,
        fallback,
    } = Grounds::of(interface, &reference, &descriptions);

    quote! {
        #(#faults)*

        #contract

        #[doc = #reference_doc]
        #[derive(::core::clone::Clone)]
        #visibility struct #reference(#inner);

        const _: () = {
            use ::orleans::__private;

            #(#structs)*

            const __INHERITED: usize = #inherited;
            #statics

            #[allow(dead_code, clippy::too_many_arguments, clippy::should_implement_trait)]
            #[allow(clippy::wrong_self_convention, clippy::len_without_is_empty)]
            #[allow(clippy::new_ret_no_self)]
            impl #reference {
                #(#callers)*
            }

            impl ::orleans::GrainRef for #reference {
                type Key = #key;
                const INTERFACE: &'static str = #name;

                const __METHOD_COUNT: usize = __INHERITED + #count;
                const __INTERFACE: &'static __private::Interface = &__INTERFACE;

                fn __new(reference: __private::Reference<#key>) -> Self {
                    Self(#wrap)
                }

                #[inline(always)]
                fn __reference(&self) -> &__private::Reference<#key> {
                    #unwrap
                }
            }

            impl<__G: #trait_name + 'static> __private::Dispatch<__G> for #reference #bound {
                #[inline(always)]
                fn dispatch(call: __private::Invocation<'_, '_, '_, __G>) -> ::core::option::Option<__private::AnyValue> {
                    match call.method().wrapping_sub(__INHERITED) {
                        #(#arms)*
                        _ => #fallback,
                    }
                }
            }

            #standard_traits
        };
    }
}

/// What differs between an interface of its own and an extension.
struct Grounds {
    /// What the reference holds, and how to get there from a `Reference` and back.
    inner: TokenStream,
    wrap: TokenStream,
    unwrap: TokenStream,
    key: TokenStream,
    name: TokenStream,
    statics: TokenStream,
    /// How many methods come before the trait's own, and how they are dispatched.
    inherited: TokenStream,
    bound: TokenStream,
    fallback: TokenStream,
}

impl Grounds {
    fn of(interface: &Interface, reference: &Ident, methods: &[TokenStream]) -> Self {
        let (name, version, count) = (&interface.name, interface.version, methods.len());
        match &interface.grains {
            Grains::Keyed(key) => {
                let key_text = type_text(key);
                Self {
                    inner: quote!(::orleans::__private::Reference<#key>),
                    wrap: quote!(reference),
                    unwrap: quote!(&self.0),
                    key: quote!(#key),
                    name: quote!(#name),
                    statics: quote! {
                        static __METHODS: [__private::Method; #count] = [#(#methods),*];
                        static __INTERFACE: __private::Interface =
                            __private::Interface::new::<#key>(#name, #version, #key_text, &__METHODS);
                    },
                    inherited: quote!(0),
                    bound: quote!(),
                    fallback: quote!(call.unknown()),
                }
            }
            Grains::Of(base) => {
                let of_base = quote_spanned!(base.span()=> <#base as ::orleans::GrainRef>);
                Self {
                    inner: quote!(#base),
                    wrap: quote!(#of_base::__new(reference)),
                    unwrap: quote!(#of_base::__reference(&self.0)),
                    key: quote!(#of_base::Key),
                    name: quote!(#of_base::INTERFACE),
                    statics: quote! {
                        static __METHODS: [__private::Method; __INHERITED + #count] =
                            #of_base::__INTERFACE.methods_and(#name, &[#(#methods),*]);
                        static __INTERFACE: __private::Interface =
                            #of_base::__INTERFACE.extended(#version, &__METHODS);

                        impl ::core::ops::Deref for #reference {
                            type Target = #base;

                            fn deref(&self) -> &#base {
                                &self.0
                            }
                        }

                        impl ::core::convert::From<#reference> for #base {
                            fn from(extended: #reference) -> Self {
                                extended.0
                            }
                        }
                    },
                    inherited: quote!(#of_base::__METHOD_COUNT),
                    bound: quote!(where #base: __private::Dispatch<__G>),
                    fallback: quote!(<#base as __private::Dispatch<__G>>::dispatch(call)),
                }
            }
        }
    }
}

/// The method as it stands in the trait, where its future must be `Send`.
fn trait_method(method: &Method) -> syn::TraitItem {
    let mut item = method.item.clone();
    let written = &method.returns.written;
    item.sig.asyncness = None;
    item.sig.output = parse_quote! {
        -> impl ::core::future::Future<Output = #written> + ::core::marker::Send
    };
    if let Some(body) = &mut item.default {
        *body = parse_quote!({ async move #body });
        item.attrs
            .push(parse_quote!(#[allow(clippy::manual_async_fn)]));
    }
    item.into()
}

/// What is written for one method.
struct Glue<'a> {
    interface: &'a Interface,
    method: &'a Method,
    index: usize,
    /// The struct that holds its arguments.
    arguments: Ident,
}

impl Glue<'_> {
    fn idents(&self) -> Vec<&Ident> {
        self.method.arguments.iter().map(|a| &a.ident).collect()
    }

    fn error_type(&self) -> TokenStream {
        let error = self.method.returns.error.as_ref();
        error.map_or_else(|| quote!(::orleans::Error), ToTokens::to_token_stream)
    }

    fn arguments_struct(&self) -> TokenStream {
        let arguments = &self.arguments;
        let fields = self.method.arguments.iter().map(|argument| {
            let (ident, name, ty) = (&argument.ident, &argument.name, &argument.ty);
            let serde = &argument.serde;
            quote!(#[serde(rename = #name)] #(#serde)* #ident: #ty)
        });
        let expecting = format!("the arguments of `{}`, by name", self.method.name);
        quote! {
            #[derive(__private::serde::Serialize, __private::serde::Deserialize)]
            #[serde(crate = "::orleans::__private::serde", expecting = #expecting)]
            struct #arguments { #(#fields),* }
        }
    }

    fn description(&self) -> TokenStream {
        let (index, arguments, error) = (self.index, &self.arguments, self.error_type());
        let (name, exclusive) = (&self.method.name, self.method.exclusive);
        let value = &self.method.returns.value;
        let returns = type_text(&self.method.returns.written);
        let signature = self.method.arguments.iter().map(|argument| {
            let (name, type_name) = (&argument.name, type_text(&argument.ty));
            quote!(__private::Argument { name: #name, type_name: #type_name })
        });
        let plain = quote! {
            __private::Method::new::<#arguments, #value, #error>(
                __INHERITED + #index, #name, #exclusive, &[#(#signature),*], #returns,
            )
        };
        if !self.method.is_transaction {
            return plain;
        }
        quote!({
            static __WRAPPERS: [__private::Method; 2] = #plain.wrappers();
            #plain.transactional(&__WRAPPERS)
        })
    }

    fn caller(&self) -> TokenStream {
        let (index, arguments, error) = (self.index, &self.arguments, self.error_type());
        let (visibility, trait_name) = (&self.interface.shell.vis, &self.interface.shell.ident);
        let (ident, value) = (&self.method.item.sig.ident, &self.method.returns.value);
        let idents = self.idents();
        let types = self.method.arguments.iter().map(|argument| &argument.ty);
        let carried = |a: &&syn::Attribute| {
            ["doc", "deprecated", "allow"]
                .iter()
                .any(|name| a.path().is_ident(name))
        };
        let attributes = self.method.item.attrs.iter().filter(carried);
        let doc = format!("\n\nCalls `{trait_name}::{ident}`.");
        let call = match self.method.is_transaction {
            true => quote!(call_transactional),
            false => quote!(call),
        };
        quote! {
            #(#attributes)*
            #[doc = #doc]
            #[inline(always)]
            #visibility fn #ident(&self, #(#idents: #types),*) -> ::orleans::Call<#value, #error> {
                <Self as ::orleans::GrainRef>::__reference(self)
                    .#call(&__INTERFACE, __INHERITED + #index, #arguments { #(#idents),* })
            }
        }
    }

    fn dispatch_arm(&self) -> TokenStream {
        let (index, arguments, error) = (self.index, &self.arguments, self.error_type());
        let (trait_name, ident) = (&self.interface.shell.ident, &self.method.item.sig.ident);
        let (returns, idents) = (&self.method.returns, self.idents());
        let value = &returns.value;
        // Hygienic, so that it can't clash with an argument's name.
        let grain = Ident::new("grain", Span::mixed_site());
        let output = quote_spanned!(returns.written.span()=> <__G as #trait_name>::#ident(#grain, #(#idents),*).await);
        let result = match (&returns.error, &returns.splitter) {
            (_, Some(splitter)) => quote!(#splitter::into_result(#output)),
            (None, _) => quote!(::core::result::Result::<#value, #error>::Ok(#output)),
            (Some(_), _) => quote_spanned! {returns.written.span()=>
                ::orleans::__private::Fallible::<#value, #error>::into_result(#output)
            },
        };
        let method = quote!(|#grain, #arguments { #(#idents),* }| async move { #result });
        let launch = match (self.method.is_transaction, self.method.exclusive) {
            (true, _) => quote!(__private::run_transactional(call, #method)),
            (false, true) => quote!(call.exclusive(#method)),
            (false, false) => quote!(call.shared(#method)),
        };
        quote! {
            #[allow(deprecated)]
            #index => #launch,
        }
    }
}

/// Comparison, hashing, printing and serialization, all by key.
fn standard_traits(reference: &Ident) -> TokenStream {
    let name = reference.to_string();
    let key = quote!(<Self as ::orleans::GrainRef>::key);
    let inner = quote!(<Self as ::orleans::GrainRef>::__reference(self));
    quote! {
        impl ::core::cmp::PartialEq for #reference {
            fn eq(&self, other: &Self) -> bool {
                #key(self) == #key(other)
            }
        }

        impl ::core::cmp::Eq for #reference {}

        impl ::core::cmp::PartialOrd for #reference {
            fn partial_cmp(&self, other: &Self) -> ::core::option::Option<::core::cmp::Ordering> {
                ::core::option::Option::Some(::core::cmp::Ord::cmp(self, other))
            }
        }

        impl ::core::cmp::Ord for #reference {
            fn cmp(&self, other: &Self) -> ::core::cmp::Ordering {
                ::core::cmp::Ord::cmp(#key(self), #key(other))
            }
        }

        impl ::core::hash::Hash for #reference {
            fn hash<__H: ::core::hash::Hasher>(&self, state: &mut __H) {
                ::core::hash::Hash::hash(#key(self), state)
            }
        }

        impl ::core::fmt::Debug for #reference {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                #inner.debug(#name, f)
            }
        }

        impl __private::serde::Serialize for #reference {
            fn serialize<__S: __private::serde::Serializer>(
                &self,
                serializer: __S,
            ) -> ::core::result::Result<__S::Ok, __S::Error> {
                #inner.serialize(&__INTERFACE, serializer)
            }
        }

        impl<'de> __private::serde::Deserialize<'de> for #reference {
            fn deserialize<__D: __private::serde::Deserializer<'de>>(
                deserializer: __D,
            ) -> ::core::result::Result<Self, __D::Error> {
                __private::Reference::deserialize(deserializer)
            }
        }
    }
}

/// A type as people write it, without the spaces that printing tokens puts in.
fn type_text(ty: &syn::Type) -> String {
    let text = ty.to_token_stream().to_string().replace(' ', "");
    text.replace(',', ", ").replace(';', "; ")
}
