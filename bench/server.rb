# SPDX-License-Identifier: GPL-2.0
# server.rb SECONDS: eight threads handle requests, which meet at a Mutex and at the GVL.
require "json"

ORDERS_LOCK = Mutex.new
JOURNAL = File.open(File::NULL, "w")
$served = 0

def handle_request(number)
  order = { id: number, items: Array.new(60) { |i| { sku: "item-#{i}", price: i * 1.5 } } }
  total = JSON.parse(JSON.generate(order))["items"].sum { |item| item["price"] }
  ORDERS_LOCK.synchronize do
    $served += 1
    JOURNAL.syswrite("#{number} #{total}\n")
  end
end

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

8.times { Thread.new { loop { handle_request($served) } } }
sleep 1
before, start = $served, now
sleep Float(ARGV[0])
puts (($served - before) / (now - start)).round
