-- Settles earlier leases and grants new leases, for all rules of one instance. `lib.rs` describes the whole algorithm.
-- A slot is 100 ms of Redis's clock. Amounts are in millitokens, unless a name says "tokens".
--
-- KEYS: the sorted set of live instances, then the key of a sliding window for each entry. Equal keys are adjacent.
-- ARGV: the id of this instance, then for each entry:
--   1. limit            the capacity of the window
--   2. is_per_instance  1 if the limit is multiplied by the number of live instances
--   3. window_seconds   the length of the window
--   4. slot             the slot that the entry applies to
--   5. excess           the use of earlier leases for the slot minus their charge; negative for a refund
--   6. expected         the expected use of the new lease
--   7. max_tokens       the number of tokens to grant if there is enough capacity; 0 if the entry only settles
--   8. call_size        the number of tokens that one call consumes; a lease is a multiple of it
-- Returns Redis's time in microseconds, the number of live instances, then for each entry:
--   1. the number of tokens granted
--   2. their charge
--   3. 1 if no capacity remains for the slot, otherwise 0
--
-- A window has ten buckets, and its charges never exceed the limit. Each key also has a balance, which is a debt if
-- it is positive and a credit if it is negative:
--
-- * Debt. A lease is rounded up to whole calls, but the tokens of its last call are charged only in proportion to
--   their probability of being used. If they are used and the excess does not fit in the window, the remainder becomes
--   a debt, which is paid before any new lease.
-- * Credit. While the window is full, a small part of a refund becomes a credit instead of leaving its bucket.
--   If it left the bucket, the next lease would charge it to a later bucket, so it would expire later each time. That
--   delay costs a small limit a tenth of its calls.
local MILLITOKENS_PER_TOKEN = 1000
local WINDOW_BUCKETS = 10
-- The windows that end with the next slot, the current slot and the previous slot span twelve buckets.
local STORED_BUCKETS = 12
local MAX_CREDIT_CALLS = 2
-- An instance that sends no request for this long is no longer counted as live.
local INSTANCE_TTL_MILLIS = 1500
local ARGS_PER_ENTRY = 8

-- The state of a key is an array, stored as packed doubles: the number of its newest bucket, its balance, and the
-- charges of its buckets from the newest to the oldest. A bucket's age is its distance from the newest bucket.
local NEWEST_BUCKET_INDEX = 1
local BALANCE_INDEX = 2
local FIRST_CHARGE_INDEX = 3
local STATE_FORMAT = '<' .. string.rep('d', 2 + STORED_BUCKETS)

local time = redis.call('TIME')
local now_micros = time[1] * 1000000 + time[2]
local now_millis = math.floor(now_micros / 1000)
local current_slot = math.floor(now_millis / 100)

redis.call('ZADD', KEYS[1], now_millis, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now_millis - INSTANCE_TTL_MILLIS)
redis.call('PEXPIRE', KEYS[1], INSTANCE_TTL_MILLIS)
local instance_count = redis.call('ZCARD', KEYS[1])

-- Reads the state of `key`, and shifts its buckets so that `newest_bucket` has age 0. The state is empty if the key is
-- missing, if all its buckets have expired, or if Redis's clock has moved back to an earlier bucket.
local function load_state(key, newest_bucket)
  local packed = redis.call('GET', key)
  local stored = packed and { struct.unpack(STATE_FORMAT, packed) }
  local shift = stored and newest_bucket - stored[NEWEST_BUCKET_INDEX] or STORED_BUCKETS
  local is_current = shift >= 0 and shift < STORED_BUCKETS
  local state = { newest_bucket, is_current and stored[BALANCE_INDEX] or 0 }
  for age = 0, STORED_BUCKETS - 1 do
    state[FIRST_CHARGE_INDEX + age] = is_current and age >= shift and stored[FIRST_CHARGE_INDEX + age - shift] or 0
  end
  return state
end

-- Returns how much can be charged to the bucket of age `bucket_age` without exceeding `limit` in any stored window
-- that contains the bucket.
local function compute_free_capacity(state, bucket_age, limit)
  local max_window_charge = 0
  for newest_age = 0, math.min(bucket_age, STORED_BUCKETS - WINDOW_BUCKETS) do
    local window_charge = 0
    for age = newest_age, newest_age + WINDOW_BUCKETS - 1 do
      window_charge = window_charge + state[FIRST_CHARGE_INDEX + age]
    end
    max_window_charge = math.max(max_window_charge, window_charge)
  end
  return math.max(limit - max_window_charge, 0)
end

local response = { now_micros, instance_count }
local state
for key_index = 2, #KEYS do
  local key = KEYS[key_index]
  local arg_offset = (key_index - 2) * ARGS_PER_ENTRY + 1
  local is_per_instance = ARGV[arg_offset + 2] == '1'
  local limit = ARGV[arg_offset + 1] * (is_per_instance and instance_count or 1)
  local window_seconds = tonumber(ARGV[arg_offset + 3])
  local slot = tonumber(ARGV[arg_offset + 4])
  local excess = tonumber(ARGV[arg_offset + 5])
  local expected = tonumber(ARGV[arg_offset + 6])
  local max_tokens = tonumber(ARGV[arg_offset + 7])
  local call_size = tonumber(ARGV[arg_offset + 8])
  local call_cost = call_size * MILLITOKENS_PER_TOKEN

  -- A bucket is a tenth of the window, which is `window_seconds` slots. Leases are requested one slot in advance, so
  -- the newest bucket is the bucket of the next slot.
  if key ~= KEYS[key_index - 1] then
    state = load_state(key, math.floor((current_slot + 1) / window_seconds))
  end
  local bucket_age = state[NEWEST_BUCKET_INDEX] - math.floor(slot / window_seconds)

  local granted_tokens = 0
  local charge = 0
  local exhausted_flag = 0
  if bucket_age >= 0 and bucket_age < STORED_BUCKETS then
    local bucket_index = FIRST_CHARGE_INDEX + bucket_age
    local free_capacity = compute_free_capacity(state, bucket_age, limit)

    -- Step 1: if the window has no capacity for another call, convert part of a refund to a credit.
    if excess < 0 and free_capacity < call_cost then
      local max_credit = math.min(limit / 10, MAX_CREDIT_CALLS * call_cost)
      local credit = math.min(-excess, math.max(state[BALANCE_INDEX] + max_credit, 0))
      state[BALANCE_INDEX] = state[BALANCE_INDEX] - credit
      excess = excess + credit
    end

    -- Step 2: settle. The bucket's charge can fall to zero or rise until the window is full. The excess that does not
    -- fit becomes a debt, of at most one window or four calls, whichever is larger.
    local settled = math.max(math.min(excess, free_capacity), -state[bucket_index])
    state[bucket_index] = state[bucket_index] + settled
    free_capacity = free_capacity - math.max(settled, 0)
    local max_debt = math.max(limit, 4 * call_cost)
    state[BALANCE_INDEX] = math.min(state[BALANCE_INDEX] + math.max(excess - settled, 0), max_debt)

    if max_tokens > 0 and slot >= current_slot then
      -- Step 3: apply the balance. A debt is paid from the free capacity. A credit is a negative payment, which
      -- covers the part of the expected use that does not fit.
      local payment = math.max(math.min(state[BALANCE_INDEX], free_capacity), math.min(free_capacity - expected, 0))
      state[BALANCE_INDEX] = state[BALANCE_INDEX] - payment
      free_capacity = free_capacity - payment

      -- Step 4: charge as much of the expected use as fits, and grant it rounded up to whole calls.
      charge = math.min(expected, free_capacity)
      granted_tokens = math.ceil(charge / MILLITOKENS_PER_TOKEN / call_size) * call_size

      -- Step 5: add spare tokens beyond the expected use, but at most an eighth of the remaining capacity, so that
      -- other instances can still lease. A lease with spare tokens is charged in full.
      local remaining_tokens = free_capacity / MILLITOKENS_PER_TOKEN - granted_tokens
      local max_spare_tokens = math.min(max_tokens - granted_tokens, remaining_tokens / 8)
      local spare_tokens = math.floor(max_spare_tokens / call_size) * call_size
      if spare_tokens > 0 then
        granted_tokens = granted_tokens + spare_tokens
        charge = granted_tokens * MILLITOKENS_PER_TOKEN
      end

      state[bucket_index] = state[bucket_index] + payment + charge
      exhausted_flag = charge >= free_capacity and 1 or 0
    end
  end

  response[#response + 1] = granted_tokens
  response[#response + 1] = charge
  response[#response + 1] = exhausted_flag
  -- Write the state after the last entry of the key. It expires one second after its twelve buckets.
  if key ~= KEYS[key_index + 1] then
    redis.call('SET', key, struct.pack(STATE_FORMAT, unpack(state)), 'PX', window_seconds * 1200 + 1000)
  end
end
return response
