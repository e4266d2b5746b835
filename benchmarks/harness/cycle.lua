-- Asks for the paths listed in a file, in turn, and counts each answer that is not a 200.
-- A path that is followed by a tab and a body is posted.
local requests, threads, position = {}, {}, 0
wrong = 0

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  local as_json = { ["Content-Type"] = "application/json" }
  for name, value in pairs(wrk.headers) do
    as_json[name] = value
  end
  for line in io.lines(args[1]) do
    local path, body = line:match("^(.-)\t(.*)$")
    table.insert(requests, body and wrk.format("POST", path, as_json, body) or wrk.format("GET", line))
  end
end

function request()
  position = position % #requests + 1
  return requests[position]
end

function response(status)
  if status ~= 200 then
    wrong = wrong + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format(
    '\n{"requests": %d, "seconds": %f, "p50": %f, "p99": %f, "wrong": %d, "broken": %d}\n',
    summary.requests, summary.duration / 1e6, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    threads[1]:get("wrong"), errors.connect + errors.read + errors.write + errors.timeout))
end
