# Completion for ptflow, loaded by bash-completion.
# shellcheck shell=bash

# Sets `subcommands`; and for the subcommand $1, or for none, `operand` and the flags' `kinds`.
_ptflow_tables() {
	: @TABLES@
}

# Sets `kind` to what must follow the word $1, which may be several letters such as -ye.
_ptflow_kind_after() {
	local flag=$1
	while [[ $flag == -[!-]?* && ${kinds[${flag:0:2}]-} == none ]]; do
		flag=-${flag:2}
	done
	kind=none
	[[ $flag != -* ]] || kind=${kinds[$flag]-none}
	[[ $kind != optional ]] || kind=none
}

# Offers those of the words $1 that complete the last item of a list such as a,b.
_ptflow_words() {
	local last=${cur##*,}
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "${cur%"$last"}" -W "$1" -- "$last")
}

# Completes another program's command line, which begins at words[$1]. Bash's own list is split
# at = and : too, so the place there is found by counting characters.
_ptflow_command() {
	local IFS='' offset=0 before
	before=${words[*]:0:$1}
	while ((${#before})); do
		before=${before:${#COMP_WORDS[offset++]}}
	done
	unset IFS
	_command_offset "$offset"
}

_ptflow() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split kind operand subcommands=() at=1 has_flags=true
	local -A kinds=()
	_init_completion -s -n :@ || return
	_ptflow_tables ''
	if ((cword > 1)) && [[ " ${subcommands[*]} " == *" ${words[1]} "* ]]; then
		_ptflow_tables "${words[at++]}"
	fi

	for (( ; at < cword; at++)); do
		if [[ ${words[at]} == -- ]]; then
			has_flags=false
			((at++))
			break
		fi
		[[ ${words[at]} == -* || $operand != command ]] || break
		_ptflow_kind_after "${words[at]}"
		[[ $kind == none ]] || ((at++))
	done
	if [[ $operand == command ]] && ((at < cword)); then
		_ptflow_command "$at"
		return
	fi

	if ((at > cword)) || [[ $split == true ]]; then
		_ptflow_kind_after "$prev"
		case $kind in
		file) _filedir ;;
		folder) _filedir -d ;;
		pid) _ptflow_words "$(cd /proc && compgen -G '[0-9]*')" ;;
		choice*) _ptflow_words "${kind#choice}" ;;
		esac
	elif $has_flags && [[ $cur == -* ]]; then
		_ptflow_words "$(compgen -W "${!kinds[*]}" -- --)"
	elif [[ $operand == recording ]]; then
		_filedir
	elif [[ $operand == command ]]; then
		# A subcommand hides the thousands of programs, until a letter rules it out.
		((cword > 1)) || _ptflow_words "${subcommands[*]}"
		((${#COMPREPLY[@]})) || _ptflow_command "$at"
	fi
}

complete -F _ptflow ptflow
