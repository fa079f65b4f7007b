#compdef sonde
# Completion for zsh. `sonde --complete` says what fits, so this file names no command or option.

local -a lines offers before=("${(@Q)words[2,CURRENT-1]}")
local expl result=1
[[ $PREFIX != --*=* ]] || { before+=("${PREFIX%%=*}"); compset -P 1 '*=' }

lines=("${(@f)$(${(Q)${words[1]/#\~/$HOME}} --complete "${before[@]}" "$PREFIX" 2>/dev/null)}")
offers=("${(@)${(@)lines[2,-1]/%$'\t'}/$'\t'/:}")
(( $#offers )) && _describe -t arguments argument offers && result=0
case $lines[1] in
  files) _files ;;
  folders) _files -/ ;;
  programs) _command_names -e ;;
  hosts) compset -P '*@'; _hosts ;;
  pids) _pids ;;
  *) false ;;
esac && result=0
return result
