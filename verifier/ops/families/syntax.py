"""Signatures and custom forms that ops of several families share."""

BARE = ("->", "")
UNARY = ("x:T -> T", "$x : T")
BINARY = ("lhs:T rhs:T -> T", "$lhs $rhs : T")
CAST = ("source:T -> R", "$source : T to R")
ARROW = ("source:T -> R", "$source : T -> R")
TERMINATOR = ("values*:T ->", "< $values* : T* >")
