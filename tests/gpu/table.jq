# The records of tests/gpu/bench as two Markdown tables.

# The mean, since only trainer times single steps, and their median would leave its stalls out.
def milliseconds: 1000 * .result.batch_size / .result.examples_per_second;
def three_digits: pow(10; [2 - (log10 | floor), 0] | max) as $scale | (. * $scale | round) / $scale;
def mebibytes: .result.device_memory_bytes / 1048576 | ceil;
def cell(figure): if . == null then "" elif .outcome == "ok" then figure else .outcome end;
def time: cell(milliseconds | three_digits);
def line: "| \(map(tostring) | join(" | ")) |";
def heading: "", line, "|\(map("---|") | add)";
def verdict(holds): if holds then "meets" else "MISSES" end;

# A peer that did not run might have been the best, so then nothing is said to meet its target.
def ratio_and_target:
    .row.target as $target
    | ([.eager, .graph, .jax | select(.outcome == "ok") | milliseconds] | min) as $best
    | (.graph != null and all(.eager, .graph, .jax; . == null or .outcome == "ok")) as $has_all_peers
    | if $target == null then "", ""
      elif $best == null or .trainer.outcome != "ok" then "", "\($target)x"
      else ($best / (.trainer | milliseconds)) as $ratio
          | "\($ratio | three_digits)x",
            "\($target)x: \(if $ratio >= $target and ($has_all_peers | not) then "a peer is lacking"
                            else verdict($ratio >= $target) end)"
      end;

(group_by(.row.number) | map({row: .[0].row} + (map({(.who): .}) | add))) as $rows
| "\($heading). Milliseconds a step; the ratio is the best peer's time over ours.",
  (["Workload", "Batch", "Precision", "trainer", "Eager", "Graph", "JAX scan", "Ratio", "Target"] | heading),
  ($rows[] | select(.row.target)
   | [.row.workload, .row.batch, .row.precision, (.trainer, .eager, .graph, .jax | time), ratio_and_target] | line),
  ($rows | map(select(.row.mebibytes)) | select(length > 0)
   | "", "MiB allocated on the card, without the CUDA context and the libraries' code.",
     (["Workload", "Batch", "Precision", "Limit", "trainer", "Its ms a step", "Eager", "Graph"] | heading),
     (.[] | [.row.workload, .row.batch, .row.precision, .row.mebibytes, (.trainer | cell(mebibytes), time),
             (.eager, .graph | cell(mebibytes))] | line))
