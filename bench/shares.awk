# Sums up the turns of `gateway`. Each line has a way and its rate, and a gateway's also has its CPU for a call.

{ rate[$1, ++turns[$1]] = $2; total[$1] += $2 }
$1 == "gateway" { cpu += $2 * $3 }

# The gateway's total as a share of another way's, with its standard error from the spread of the rounds.
function report(way, description,    round, share, squares) {
  share = total["gateway"] / total[way]
  for (round = 1; round <= rounds; round++) squares += (rate["gateway", round] - share * rate[way, round]) ^ 2
  printf "  %.1f%% ± %.1f of the %.0f calls/s sent straight %s\n",
    100 * share, 100 * sqrt(squares) / total[way], total[way] / rounds, description
}

END {
  rounds = turns["gateway"]
  printf "%s: %.0f calls/s through the gateway, at %.0f µs of its CPU each\n",
    workload, total["gateway"] / rounds, cpu / total["gateway"]
  report("shared", "on shared connections")
  report("unshared", "on unshared connections")
  if ("combined" in turns) report("combined", "on shared connections, with many rows in each request")
}
