# Removes the cgroups of a lab that has been killed, deepest first. They are busy until its last process has gone.
while read -r _ _ own; do
  for _ in $(seq 1 100); do
    [ -d "$own" ] || break
    find "$own" -depth -type d -exec rmdir {} + 2>/dev/null || sleep 0.2
  done
done <"${0%/*}/hierarchies"
