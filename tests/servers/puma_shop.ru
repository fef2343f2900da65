# SPDX-License-Identifier: GPL-2.0
# A shop for Puma. /KIND/slow keeps that lock for long, and /KIND/quick does not.
require "connection_pool"
require "net/http"

TOKEN_LOCK = Mutex.new
CLIENTS = ConnectionPool.new(size: 3, timeout: 60) { Object.new }

def refresh_token = Net::HTTP.get(URI("http://127.0.0.1:#{ENV["BACKEND"]}/200"))

def render_report
  total = i = 0
  total = (total * 31 + i) % 1_000_003 while (i += 1) < 20_000_000
  total.to_s
end

def answer(kind, speed)
  case kind
  when "mutex" then TOKEN_LOCK.synchronize { speed == "slow" ? refresh_token : "cached" }
  when "pool" then CLIENTS.with { speed == "slow" ? refresh_token : "cached" }
  else speed == "slow" ? render_report : "up"
  end
end

run ->(env) { [200, {}, [answer(*env["PATH_INFO"].split("/").values_at(1, 2))]] }
