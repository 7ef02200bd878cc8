#include <cassert>

#include "playlist.hpp"

// Each bit of `adverts` makes one track an advert. The leak check watches the removed ones.
static void check(unsigned adverts) {
    Playlist playlist;
    std::vector<std::string> music;
    for (int slot = 0; slot < 5; ++slot) {
        const std::string title = (adverts >> slot) & 1 ? "advert" : std::to_string(slot);
        playlist.push_front(title);
        if (title != "advert") music.insert(music.begin(), title);
    }
    playlist.remove("advert");
    assert(playlist.titles() == music);
}

int main() {
    for (unsigned adverts = 0; adverts < 32; ++adverts) check(adverts);
}
