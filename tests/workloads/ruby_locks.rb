# SPDX-License-Identifier: GPL-2.0
# ruby_locks.rb SCENE: known waits in CRuby, beside threads that only idle.
#
# It prints "TID NAME" for each actor. With GATED set, it makes the file "ready" and waits for "go".
require "monitor"

ROUNDS = 3
HOLD = 0.1
CART_LOCK = Mutex.new

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def measure(name, start)
  line = %({"kind": "wait", "name": "#{name}", "ns": #{now - start}}\n)
  File.write(ENV["MEASURED"], line, mode: "a") if ENV["MEASURED"]
end

def start(name)
  Thread.new do
    Thread.current.name = name
    $stdout.syswrite "#{Thread.current.native_thread_id} #{name}\n"
    yield
  end
end

def await_job(jobs) = jobs.pop

def start_idlers
  lock = Mutex.new
  start("idler") { await_job(Queue.new) }
  start("idler") { lock.synchronize { ConditionVariable.new.wait(lock) } }
  sleeper = start("idler") { sleep 3600 }
  start("idler") { sleeper.join }
end

def linger
  return unless ENV["LINGER"]

  File.write(ENV["LINGER"], "")
  sleep 3600
end

def timed(name)
  $waiter = Thread.current
  began = now
  yield
  measure(name, began)
end

def await_waiter
  sleep 0.001 until $waiter&.status == "sleep"
  $waiter = nil
  linger
  sleep HOLD
end

# For a holder: returns the thread that has waited in the block for HOLD.
def keep_waiting(name, &job)
  start("waiter") { timed(name, &job) }.tap { await_waiter }
end

def add_item
  CART_LOCK.synchronize { 1 } # line: add_item
end

def audit_cart
  CART_LOCK.synchronize { keep_waiting("add_item") { add_item } }
end

class Ledger
  def initialize
    @lock = Monitor.new
  end

  def post(&block) = @lock.synchronize(&block)

  def reconcile
    @lock.synchronize { @lock.synchronize { keep_waiting("post") { post { 1 } } } }
  end
end

def hold(*jobs)
  start("holder") { ROUNDS.times { jobs.each { |job| job.call.join } } }.join
end

def scene_locks = hold(method(:audit_cart), Ledger.new.method(:reconcile))
def scene_lock = hold(method(:audit_cart))

def take_turn = CART_LOCK.synchronize { loop { sleep 2 * HOLD; break if File.exist?("go") } }

# Six numbered threads take the lock in turn, for good. The first keeps it until the file "go" is there.
def scene_convoy
  6.times.map { |i| start("srv tp #{i}") { loop { take_turn; sleep 0.01 } } }
  sleep 0.1
  linger
end

# Up to 3.2, the main thread sleeps in ppoll().
def scene_main
  ROUNDS.times do
    holder = start("holder") { CART_LOCK.synchronize { await_waiter } }
    sleep 0.001 until CART_LOCK.locked?
    timed("add_item") { add_item }
    holder.join
  end
end

def scene_fork
  Process.wait(fork { sleep 0.3; scene_main })
end

def crunch_report(deadline)
  total = 0
  while now < deadline
    i = 0
    total = (total * 31 + (i += 1)) % 1_000_003 while i < 20_000
  end
end

def serve(deadline)
  sleep 0.001 while now < deadline
end

def scene_hog
  crunch_report(now + 1e5) while (@warm = (@warm || 0) + 1) < 100
  deadline = now + 1.5e9
  (Array.new(3) { start("server") { serve(deadline) } } << start("hog") { crunch_report(deadline) }).each(&:join)
end

# The waiter's read ends while the holder runs, and it gets the GVL when that one's turn is over.
def answer_ping(pipe)
  pipe.sysread(64).to_i
end

def scene_gvl
  reading, writing = IO.pipe
  hold(lambda do
    waiter = start("waiter") { measure("answer_ping", answer_ping(reading)) }
    sleep 0.02
    writing.write_nonblock(now.to_s)
    crunch_report(now + 2e6) while waiter.alive?
    waiter
  end)
end

def scene_deadlock
  ledger = Ledger.new
  threads = [start("refund") { CART_LOCK.synchronize { sleep 0.1; ledger.post { 1 } } },
             start("settle") { ledger.post { sleep 0.1; add_item } }]
  sleep 0.5
  sleep 0.01 until threads.all?(&:stop?)
  linger
end

def query_stock(pool) = pool.with { sleep 0.05 }

def scene_pool
  require "connection_pool"
  pool = ConnectionPool.new(size: 2, timeout: 60) { Object.new }
  deadline = now + 2e9
  Array.new(8) { start("client") { query_stock(pool) while now < deadline } }.each(&:join)
end

start_idlers
if ENV["GATED"]
  File.write("ready", "")
  sleep 0.01 until File.exist?("go")
end
send("scene_#{ARGV[0]}")
