# SPDX-License-Identifier: GPL-2.0
#
# Turns the benchmark's samples into results.json, a table and a chart.

def median: sort | (.[(length - 1) / 2 | floor] + .[length / 2 | floor]) / 2;
def short: if . >= 100 then round else . * 1000 | round / 1000 end | tostring;
def pad($width): . + " " * ([$width - length, 1] | max);

def long($name): ("128k read", "128k write") + ", " + $name + ("", ", short drive");

# Measure, variant, then the same for the divisor; and the least or the most that is aimed at.
def goals:
  (("connect", "reconnect") + ", 1 slot" | [., "stock", ., "ours", {least: 6}], [., "switch alone", ., "ours", {least: 2}]),
  ("disconnect, 1 slot" | [., "stock", ., "ours", {least: 12}], [., "switch alone", ., "ours", {least: 5}]),
  ["connect, 1 slot", "ours", "connect, no cost", "ours", {most: 1.15}],
  ("disconnect, 31 slots" | [., "switch alone", ., "ours, plain full", {least: 4}], [., "switch alone", ., "ours, both full", {least: 4}]),
  ("4k randread, " + ("plain", "PI", "NSID 1") | [., "ours", ., "stock", {least: 0.97}]),
  ("cold to full depth" | [., "taken", ., "modelled cost", {most: 2}]),
  ("connect one controller" | [., "last", ., "first", {most: 1.5}]),
  ("memory of one controller" | [., "second half", ., "first half", {most: 1.5}]),
  ("128k " + ("read", "write") + ", same link" | [., "with PI", ., "without PI", {least: 0.7}]),
  ("128k " + ("read", "write") + ", plain I/O" | [., "patched rxe", ., "stock rxe", {least: 0.97}]),
  (("connect", "reconnect", "disconnect") + ", adapter" | [., "stock", ., "ours", {}]),
  (("connect", "reconnect", "disconnect") + (", 31 slots", ", 1 slot, poll queues") | [., "stock", ., "ours", {}]),
  (("reconnect", "disconnect") + ", 1 slot" | [., "stock", ., "ours, warm", {}]),
  ("connect, 1 slot, PI" | [., "stock", ., "ours", {least: 20}], [., "ours", "connect, 1 slot", "ours", {most: 1.2}]),
  ("commands to connect" + ("", ", PI", ", 48 controllers, PI") | [., "all", ., "QPs alone", {most: 1.15}]),
  (("connect", "disconnect", "reset to full depth") + ", 1 slot, PI, as mlx5"
   | [., "stock", ., "ours", if startswith("connect") then {} else {least: 10} end], [., "stock", ., "ours, stock target", {}]),
  ((("4k randwrite" + ", PI"), long("PI")) | [., "ours", ., "stock", {least: 0.98}]),
  ("4k randread, plain", ("4k randread", "4k randwrite") + ", PI", long("PI") | [., "our target", ., "stock", {least: 0.98}]),
  (("4k randread", "4k randwrite") + ", default", long("default") | [., "software", ., "no PI", {least: 0.85}], [., "offload", ., "no PI", {}]),
  ("4k reads beside a scrub" | [., "at a tenth", ., "no scrub", {least: 0.8}], [., "at full rate", ., "no scrub", {}]),
  ("whole disk, " + ("offload", "software") | [., "scrub", ., "fio", {least: 0.9}]),
  (("512+8", "4096+8", "4096+16") as $format | (("write, ", "read, ") + ("avx512", "avx2", "avx", "sse", "pmull")) as $way
   | ("engine in the cache, " + $format | [., $way, ., "ISA-L", {most: 0.7}]),
     ("engine in memory, " + $format | [., $way, ., "memcpy", {most: 1.6}])),
  ("software path, " + ("512", "4096") + "-byte blocks" | ("write", "read") as $way | [., $way, ., "memcpy and CRC", {most: 1}]),
  ("connect, 1 slot" | [., "ours", ., "QPs alone", {}]),
  ("4k randread, PI, free-running" | [., "ours", ., "stock", {least: 0.97}]),
  ("cold to full depth, one by one" | [., "taken", ., "modelled cost", {most: 2}]);

def counters: "host_mr_commands", "host_qp_commands", "target_mr_commands", "target_qp_commands", "host_mrs", "target_mrs";

# Each counter of a step becomes [least, most], which differ only if the samples do.
def commands:
  to_entries | group_by([.value.step, .value.variant]) | sort_by(.[0].key) | map(map(.value) | . as $samples
    | reduce counters as $name (.[0]; .[$name] = ($samples | map(.[$name]) | [min, max])));

def summarise:
  (map(select(.step)) | commands) as $commands
  | (map(select(.measure)) | to_entries | group_by([.value.measure, .value.variant]) | sort_by([.[0].value.measure, .[0].key])
   | map(map(.value) | (.[0] | del(.value)) + (map(.value) | {median: median, min: min, max: max, samples: .}))) as $results
  | def find($measure; $variant): $results[] | select(.measure == $measure and .variant == $variant).median;
  {
    commands: $commands,
    results: $results,
    ratios: [goals | . as [$measure, $over, $other, $under, $goal]
      | (find($measure; $over) / find($other; $under)) as $ratio
      | {$measure, of: "\($over) / \($under)\(if $other == $measure then "" else " (\($other))" end)", $ratio, $goal,
         met: ($ratio >= ($goal.least // 0) and $ratio <= ($goal.most // infinite))}],
    reported_on_hardware: {
      source: "Stephane Thiell, linux-nvme, November 2026: 48 x 24 x 128 on mlx5, before Linux 7.3",
      stock: {connect_s: 172, disconnect_s: 150},
      without_integrity_pools: {connect_s: 46, disconnect_s: 35}
    }
  };

def table:
  "", ("exact counts" | pad(60)) + ("host commands" | pad(22)) + ("target commands" | pad(22)) + "MRs held afterwards",
  ("step" | pad(40)) + ("variant" | pad(20)) + (["for MRs", "for QPs", "for MRs", "for QPs", "host"] | map(pad(11)) | add) + "target",
  (.commands[] | (.step | pad(40)) + (.variant | pad(20)) + ([.[counters] | unique | join("-") | pad(11)] | add | sub(" +$"; ""))),
  "", ("measure" | pad(40)) + ("variant" | pad(20)) + ("median" | pad(14)) + ("range" | pad(20)) + "basis",
  (.results[] | (.measure | pad(40)) + (.variant | pad(20)) + ("\(.median | short) \(.unit)" | pad(14))
    + ("\(.min | short) to \(.max | short)" | pad(20)) + .basis),
  "", ("measure" | pad(40)) + ("ratio of medians" | pad(42)) + ("" | pad(8)) + "goal",
  (.ratios[] | (.measure | pad(40)) + (.of | pad(42)) + (.ratio * 100 | round / 100 | tostring | pad(8))
    + (.goal | to_entries | map("at \(.key) \(.value)") | join("")) + if .met then "" else ": MISSED" end),
  "", (.reported_on_hardware | "Reported on hardware, not measured here (\(.source)):",
    (del(.source) | to_entries[] | "  \(.key): connect \(.value.connect_s) s, disconnect \(.value.disconnect_s) s"));

def chart:
  [.results[] | select(.measure | test("^(dis)?connect, (1 slot|adapter)$"))] as $bars
  | ($bars | map(.median) | max) as $longest
  | [.results[] | select(.measure | startswith("controllers of")).median][0] as $count
  | "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='\(50 + 24 * ($bars | length))' font-family='sans-serif' font-size='13'>",
    "<rect width='100%' height='100%' fill='white'/>",
    "<text x='10' y='22' font-weight='bold'>Seconds for \($count // 0) x 24 queues of 128 (\($bars[0].basis // "not run"))</text>",
    ($bars | to_entries[] | (40 + 24 * .key) as $y | .value | (.median / $longest * 380 | ceil) as $width
      | "<text x='10' y='\($y + 13)'>\(.measure | sub(",.*"; "")): \(.variant)</text>",
        "<rect x='240' y='\($y)' width='\($width)' height='17' fill='\(if .variant == "ours" then "#1f6fb2" else "#a9b1b8" end)'/>",
        "<text x='\(246 + $width)' y='\($y + 13)'>\(.median * 100 | round / 100)</text>"),
    "</svg>";
