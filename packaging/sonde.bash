# Completion for bash. `sonde --complete` says what fits, so this file names no command or option.
# shellcheck shell=bash

_sonde() {
  local words=() word index line=${COMP_LINE:0:COMP_POINT} typed=$2 kind lines
  # Bash splits words at each of @ : =, as in root@board. Join what no space parts.
  for ((index = 0; index <= COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if ((index == 0)) || [[ $line == [[:space:]]* ]]; then words+=(""); fi
    line=${line#"${line%%[![:space:]]*}"}
    words[-1]+=${line:0:${#word}}
    line=${line:${#word}}
  done
  [[ ${words[-1]} != --*=* ]] || words=("${words[@]:0:${#words[@]}-1}" "${words[-1]%%=*}" "$typed")

  mapfile -t lines < <("${words[0]/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)
  kind=${lines[0]-} lines=("${lines[@]:1}")
  COMPREPLY=("${lines[@]%%$'\t'*}")
  case $kind in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
      compopt -o filenames -o plusdirs
      mapfile -t COMPREPLY < <(compgen -c -- "$typed")
      ;;
    hosts) mapfile -t COMPREPLY < <(compgen -A hostname -P "${typed%%[!@]*}" -- "${typed#@}") ;;
    pids) mapfile -t COMPREPLY < <(cd /proc && compgen -d -X '*[!0-9]*' -- "$typed") ;;
  esac
}

complete -F _sonde sonde
