#include "loop.h"

#include <algorithm>
#include <chrono>
#include <ctime>

namespace flydra {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr size_t kMostWaiting = 100;
constexpr double kLongestSleepS = 1;
constexpr double kRoundsToWait = 3;
// In periods.
constexpr double kTooBusyToCatchUp = 0.5, kAmendingBudget = 0.25, kLeastSendingGap = 0.5;

double Monotonic() { return Seconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double ThreadTime() {
  timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

Result Single(Fate fate, const ShotPtr& shot) {
  return {fate, {shot->frame, shot->exposure_s, shot->clock, shot->due_at, {shot}}};
}

class Unlocked {
 public:
  explicit Unlocked(std::unique_lock<std::mutex>& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }

 private:
  std::unique_lock<std::mutex>& lock_;
};

}  // namespace

Loop::Loop(const LoopSettings& settings, const std::vector<GuardedDetector*>& detectors,
           GuardedTracker* tracker, Examiner examiner)
    : settings_(settings),
      tracker_(tracker),
      examiner_(std::move(examiner)),
      bundler_(detectors.size(), settings.bundler) {
  for (GuardedDetector* detector : detectors) stations_.push_back({detector});
  if (tracker) hindsight_.emplace(*tracker);
}

double Loop::Now() const { return settings_.live ? Monotonic() : stepped_now_; }

void Loop::Put(ShotPtr shot) {
  Lock lock(mutex_);
  Station& station = stations_.at(shot->camera);
  const bool now = shot->due_at <= Now(), sooner = shot->due_at < NextDue();
  if (station.waiting.size() >= kMostWaiting && shot->pixels) Skip(station);
  if (settings_.bundled) bundler_.Promise(*shot);
  station.waiting.push_back(std::move(shot));
  lock.unlock();
  if (now) {
    work_.notify_one();
  } else if (sooner) {
    work_.notify_all();  // so that each sets its own alarm, and none has to wake another
  }
}

double Loop::NextDue() const {
  double due_at = bundler_.deadline();
  for (const Station& station : stations_) {
    if (!station.busy && !station.waiting.empty()) {
      due_at = std::min(due_at, station.held ? held_until_ : station.waiting.front()->due_at);
    }
  }
  return due_at;
}

void Loop::Serve() {
  Lock lock(mutex_);
  ++servers_;
  while (!stopping_) {
    if (Step(lock)) continue;
    work_.wait_for(lock, Seconds(std::clamp(NextDue() - Now(), 0.0, kLongestSleepS)));
  }
  --servers_;
}

void Loop::Stop() {
  const Lock lock(mutex_);
  stopping_ = true;
  work_.notify_all();
}

void Loop::Advance(double now) {
  Lock lock(mutex_);
  // Each frame closes at its own deadline, and so before the images that came after it.
  while (true) {
    const double due_at = NextDue();
    stepped_now_ = std::max(stepped_now_, std::min(due_at, now));
    if (!Step(lock) && due_at >= now) return;
  }
}

void Loop::Flush() {
  Lock lock(mutex_);
  while (Step(lock)) {
  }
  bundler_.Flush();
  while (Step(lock)) {
  }
}

bool Loop::Step(Lock& lock) {
  const double now = Now();
  Station* const station = NextStation(now);
  // An image that was in time is in time, however late this thread has woken.
  if (!station || station->waiting.front()->due_at > bundler_.deadline()) {
    while (auto bundle = bundler_.Close(now)) ready_.push_back({Fate::kFramed, std::move(*bundle)});
  }
  if (!tracking_ && !(ready_.empty() && late_.empty())) {
    if (station) work_.notify_one();
    tracking_ = true;
    if (ready_.empty() || !(late_.empty() || hurried())) {
      Amend(lock);
    } else {
      Result result = std::move(ready_.front());
      ready_.pop_front();
      Track(std::move(result), lock);
    }
    tracking_ = false;
    return true;
  }
  if (station) Detect(*station, lock);
  return station;
}

// The one whose image has waited longest.
Loop::Station* Loop::NextStation(double now) {
  // A camera that has stalled holds the others up no longer than it does their frame.
  const double patience_s = settings_.bundler.max_wait_s + kRoundsToWait * RoundS();
  held_until_ = -INFINITY;
  for (const Station& station : stations_) {
    if (station.busy && station.frame == round_frame_)
      held_until_ = std::max(held_until_, station.began_at + patience_s);
  }
  Station* next = nullptr;
  for (Station& station : stations_) {
    while (!station.waiting.empty() && station.waiting.front()->frame < skip_to_frame_ &&
           station.waiting.front()->pixels) {
      Skip(station);
    }
    station.held = now < held_until_ && BeginsRound(station);
    if (station.busy || station.held || station.waiting.empty()) continue;
    const double due_at = station.waiting.front()->due_at;
    if (due_at <= now && (!next || due_at < next->waiting.front()->due_at)) next = &station;
  }
  if (!next || !Behind(*next, now)) return next;
  SkipAhead(*next, now);
  return NextStation(now);
}

// How long one image of every camera takes.
double Loop::RoundS() const {
  double sum_s = 0, worst_s = 0;
  for (const Station& station : stations_) {
    sum_s += station.cost.usual_s();
    worst_s = std::max(worst_s, station.cost.usual_s());
  }
  return std::max(worst_s, sum_s / std::max(servers_, 1));
}

// With little time to spare, cameras work in rounds of one frame. With more, each soon catches up
// by itself, and so loses nothing.
bool Loop::BeginsRound(const Station& station) const {
  if (!hurried() || station.waiting.empty()) return false;
  const Shot& oldest = *station.waiting.front();
  return oldest.pixels && oldest.frame > round_frame_ &&
         RoundS() > kTooBusyToCatchUp * settings_.bundler.period_s;
}

bool Loop::Behind(const Station& station, double now) const {
  if (!BeginsRound(station)) return false;
  const int due = std::count_if(station.waiting.begin(), station.waiting.end(),
                                [&](const ShotPtr& shot) { return shot->due_at <= now; });
  return (due - 1) * RoundS() > settings_.bundler.period_s;
}

// Every camera skips to the same frame, or no two would see the animal at once.
void Loop::SkipAhead(const Station& leader, double now) {
  skip_to_frame_ = leader.waiting.front()->frame;
  for (const ShotPtr& shot : leader.waiting) {
    if (shot->due_at <= now) skip_to_frame_ = std::max(skip_to_frame_, shot->frame);
  }
  round_frame_ = skip_to_frame_;
}

void Loop::Skip(Station& station) {
  bundler_.Withdraw(*station.waiting.front());
  station.waiting.front()->pixels_done = true;
  Finish(Single(Fate::kSkipped, station.waiting.front()));
  station.waiting.pop_front();
}

void Loop::Detect(Station& station, Lock& lock) {
  const ShotPtr shot = std::move(station.waiting.front());
  station.waiting.pop_front();
  bool answered = true;
  if (shot->pixels) {
    station.busy = true, station.began_at = Now(), station.frame = shot->frame;
    round_frame_ = std::max(round_frame_, shot->frame);
    const bool more = NextDue() <= Now();
    {
      const Unlocked unlocked(lock);
      if (more) work_.notify_one();
      const double began_at = Monotonic();
      bool upset = true;
      if (GuardedDetector* detector = station.detector) {
        const std::lock_guard own(detector->mutex);
        shot->found = detector->Detect(shot->pixels);
        shot->condition = detector->condition();
        upset = detector->TakeUpset();
      }
      if (upset) answered = examiner_(*shot);
      shot->detect_s = Monotonic() - began_at;
      shot->pixels_done = true;
    }
    station.busy = false;
    station.cost.Add(shot->detect_s);
    if (hurried()) bundler_.AllowDetection(kRoundsToWait * RoundS());
  }
  if (answered) {
    File(shot);
  } else {
    bundler_.Withdraw(*shot);
    Finish(Single(Fate::kFailed, shot));
  }
}

void Loop::File(const ShotPtr& shot) {
  if (!settings_.bundled) {
    ready_.push_back(Single(Fate::kAlone, shot));
  } else if (!bundler_.File(shot, Now())) {
    late_.push_back(shot);
  }
}

void Loop::Track(Result result, Lock& lock) {
  const Bundle& bundle = result.bundle;
  const bool framed = result.fate == Fate::kFramed;
  const bool wanted = framed ? tracker_ && !Superseded(bundle.frame) : true;
  std::string message;
  {
    const Unlocked unlocked(lock);
    if (!framed) {
      const Shot& shot = *bundle.shots[0];
      message = DetectionsMessage(shot, settings_.names[shot.camera]);
    } else if (tracker_) {
      const double began_at = Monotonic();
      const std::lock_guard own(tracker_->mutex);
      hindsight_->Update(bundle, tracker_->period_s);
      tracker_->next_frame = bundle.frame + 1;
      result.estimates = tracker_->estimates();
      result.associations = tracker_->associations();
      result.heads = tracker_->heads();
      result.track_s = Monotonic() - began_at;
      message = TracksMessage(bundle, result.estimates, result.heads);
    }
  }
  track_cost_.Add(result.track_s);
  if (wanted) Send(message, result, lock);
  Finish(std::move(result));
}

// A backlog is tracked and recorded, but readers would only have to wade through it.
bool Loop::Superseded(int64_t frame) const {
  const double now = Now();
  if (!hurried() || now - sent_at_ > kLeastSendingGap * settings_.bundler.period_s) return false;
  return !ready_.empty() || std::any_of(stations_.begin(), stations_.end(), [&](auto& station) {
    const ShotPtr& next = station.waiting.empty() ? nullptr : station.waiting.front();
    return next && next->frame > frame && next->due_at <= now;
  });
}

void Loop::Send(const std::string& message, Result& result, Lock& lock) {
  std::vector<std::shared_ptr<Outlet>> outlets = outlets_, gone;
  {
    const Unlocked unlocked(lock);
    result.published_at = Monotonic();
    for (const auto& outlet : outlets) {
      const double began_at = Monotonic(), worked_s = ThreadTime();
      if (!outlet->Send(message)) gone.push_back(outlet);
      // A reader that wakes on this core has its message long before this thread runs again.
      result.published_at = outlet->turn() ? began_at + ThreadTime() - worked_s : Monotonic();
    }
  }
  sent_at_ = result.published_at;
  for (const auto& outlet : gone)
    outlets_.erase(std::find(outlets_.begin(), outlets_.end(), outlet));
}

void Loop::Amend(Lock& lock) {
  const std::vector<ShotPtr> late = std::exchange(late_, {});
  std::vector<ShotPtr> used;
  if (tracker_) {
    const double budget_s = kAmendingBudget * settings_.bundler.period_s;
    const double most_frames = hurried() ? budget_s / track_cost_.usual_s() : INFINITY;
    const Unlocked unlocked(lock);
    const std::lock_guard own(tracker_->mutex);
    used = hindsight_->Amend(late, std::min(most_frames, 1e6));
  }
  for (const ShotPtr& shot : late) {
    const bool amended = std::find(used.begin(), used.end(), shot) != used.end();
    Finish(Single(amended ? Fate::kAmended : Fate::kLate, shot));
  }
}

void Loop::Finish(Result result) {
  results_.push_back(std::move(result));
  finished_.notify_all();
}

void Loop::Connect(int socket, int turn) {
  auto outlet = std::make_shared<Outlet>(socket, turn);
  const Lock lock(mutex_);
  const auto later = [&](const auto& other) { return other->turn() > turn; };
  outlets_.insert(std::find_if(outlets_.begin(), outlets_.end(), later), std::move(outlet));
}

bool Loop::Await(double timeout_s) {
  Lock lock(mutex_);
  return finished_.wait_for(lock, Seconds(timeout_s), [&] { return !results_.empty(); });
}

std::vector<Result> Loop::Take() {
  const Lock lock(mutex_);
  return std::exchange(results_, {});
}

std::vector<Attendance> Loop::attendance() {
  std::vector<Attendance> all(stations_.size());
  const Lock lock(mutex_);
  for (size_t camera = 0; camera < all.size(); ++camera) all[camera] = bundler_.attendance(camera);
  return all;
}

}  // namespace flydra
