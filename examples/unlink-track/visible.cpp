#include <cassert>

#include "playlist.hpp"

int main() {
    Playlist playlist;
    for (const char* title : {"outro", "jingle", "song", "jingle"}) playlist.push_front(title);
    playlist.remove("jingle");
    assert((playlist.titles() == std::vector<std::string>{"song", "outro"}));
}
