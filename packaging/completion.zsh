#compdef ptflow

# Sets `subcommands`; and for the subcommand $1, or for none, the `specs` of _arguments.
_ptflow_tables() {
	: @TABLES@
}

local -a subcommands specs
_ptflow_tables ''
if ((CURRENT == 2)); then
	# A subcommand hides the thousands of programs, until a letter rules it out.
	_describe -t subcommands subcommand subcommands && return
elif [[ -n ${(M)subcommands:#$words[2]:*} ]]; then
	_ptflow_tables $words[2]
	shift words
	((CURRENT--))
fi
_arguments -s -S : $specs
