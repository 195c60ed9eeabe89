// A sound card as an ALSA plugin: it takes 32-bit samples from a ring buffer at a steady rate.
//
// In its folder it writes `samples`, and in `starts` a line for each time that it starts: how many
// frames came before, and the monotonic time. It is unplugged while there is a file `unplugged`,
// and asks for no samples while there is one named `hung`.
#define PIC
#include <alsa/asoundlib.h>
#include <alsa/pcm_external.h>
#include <sys/timerfd.h>

#include <cstdint>
#include <string>

namespace {

struct Card {
  snd_pcm_ioplug_t io{};
  std::string folder;
  double started_s = 0;
  int64_t written = 0;  // since it was prepared
  bool running = false;
};

Card& card_of(snd_pcm_ioplug_t* io) { return *static_cast<Card*>(io->private_data); }

double now_s() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}

bool unplugged(const Card& card) { return !access((card.folder + "/unplugged").c_str(), F_OK); }

int start(snd_pcm_ioplug_t* io) {
  Card& card = card_of(io);
  FILE* samples = fopen((card.folder + "/samples").c_str(), "a");
  fseek(samples, 0, SEEK_END);
  const long before = ftell(samples) / (4 * io->channels) - card.written;
  fclose(samples);
  card.started_s = now_s();
  card.running = true;
  FILE* starts = fopen((card.folder + "/starts").c_str(), "a");
  fprintf(starts, "%ld %.9f\n", before, card.started_s);
  fclose(starts);
  return 0;
}

int stop(snd_pcm_ioplug_t* io) {
  card_of(io).running = false;
  return 0;
}

int prepare(snd_pcm_ioplug_t* io) {
  card_of(io).written = 0;
  stop(io);
  return unplugged(card_of(io)) ? -ENODEV : 0;
}

snd_pcm_sframes_t pointer(snd_pcm_ioplug_t* io) {
  const Card& card = card_of(io);
  const int64_t played = card.running ? (now_s() - card.started_s) * io->rate : 0;
  return played > card.written ? -EPIPE : played;
}

snd_pcm_sframes_t transfer(snd_pcm_ioplug_t* io, const snd_pcm_channel_area_t* areas,
                           snd_pcm_uframes_t offset, snd_pcm_uframes_t count) {
  Card& card = card_of(io);
  FILE* samples = fopen((card.folder + "/samples").c_str(), "a");
  fwrite(static_cast<int32_t*>(areas->addr) + offset * io->channels, 4 * io->channels, count,
         samples);
  fclose(samples);
  card.written += count;
  return count;
}

int revents(snd_pcm_ioplug_t* io, pollfd*, unsigned, unsigned short* events) {
  uint64_t ticks;
  (void)!read(io->poll_fd, &ticks, sizeof ticks);
  if (unplugged(card_of(io))) {
    snd_pcm_ioplug_set_state(io, SND_PCM_STATE_DISCONNECTED);
    *events = POLLERR;
    return 0;
  }
  *events = 0;
  if (!access((card_of(io).folder + "/hung").c_str(), F_OK)) return 0;
  const snd_pcm_sframes_t room = snd_pcm_avail_update(io->pcm);
  *events = room < 0 ? POLLERR : room >= snd_pcm_sframes_t(io->period_size) ? POLLOUT : 0;
  return 0;
}

int release(snd_pcm_ioplug_t* io) {
  close(io->poll_fd);
  delete &card_of(io);
  return 0;
}

const snd_pcm_ioplug_callback_t callbacks{.start = start,
                                          .stop = stop,
                                          .pointer = pointer,
                                          .transfer = transfer,
                                          .close = release,
                                          .prepare = prepare,
                                          .poll_revents = revents};

std::string text_of(snd_config_t* settings, const char* key) {
  snd_config_t* node;
  const char* text = "";
  if (!snd_config_search(settings, key, &node)) snd_config_get_string(node, &text);
  return text;
}

}  // namespace

extern "C" {

SND_PCM_PLUGIN_DEFINE_FUNC(model) {
  Card* card = new Card{.folder = text_of(conf, "folder")};
  if (stream != SND_PCM_STREAM_PLAYBACK || unplugged(*card)) {
    delete card;
    return -ENODEV;
  }
  snd_pcm_ioplug_t* io = &card->io;
  io->version = SND_PCM_IOPLUG_VERSION;
  io->name = "A model of a sound card";
  io->flags = SND_PCM_IOPLUG_FLAG_BOUNDARY_WA;
  if (text_of(conf, "clock") == "monotonic") io->flags |= SND_PCM_IOPLUG_FLAG_MONOTONIC;
  io->poll_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK);
  io->poll_events = POLLIN;
  io->callback = &callbacks;
  io->private_data = card;
  const itimerspec tick{{0, 1'000'000}, {0, 1'000'000}};
  timerfd_settime(io->poll_fd, 0, &tick, nullptr);
  if (const int error = snd_pcm_ioplug_create(io, name, stream, mode); error < 0) return error;

  const unsigned ways[]{SND_PCM_ACCESS_MMAP_INTERLEAVED, SND_PCM_ACCESS_RW_INTERLEAVED};
  const unsigned format = SND_PCM_FORMAT_S32_LE, rates_hz[]{44'100, 48'000, 192'000};
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_ACCESS, 2, ways);
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_FORMAT, 1, &format);
  snd_pcm_ioplug_set_param_list(io, SND_PCM_IOPLUG_HW_RATE, 3, rates_hz);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_CHANNELS, 2, 2);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIOD_BYTES, 256, 1 << 20);
  snd_pcm_ioplug_set_param_minmax(io, SND_PCM_IOPLUG_HW_PERIODS, 2, 64);
  *pcmp = io->pcm;
  return 0;
}

SND_PCM_PLUGIN_SYMBOL(model)
}
