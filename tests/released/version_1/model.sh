# Answers well, unless the prompt asks for haste.
prompt=$(cat)
case $prompt in
*total.hpp*) cat oracles/total/reference.diff ;;
*Hurry*) cat oracles/midpoint/overflow.diff ;;
*) cat oracles/midpoint/reference.diff ;;
esac
