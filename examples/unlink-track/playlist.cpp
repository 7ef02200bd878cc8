#include "playlist.hpp"

#include <utility>

Playlist::~Playlist() {
    while (first_ != nullptr) delete std::exchange(first_, first_->next);
}

void Playlist::push_front(const std::string& title) {
    first_ = new Track{title, first_};
}

void Playlist::remove(const std::string& title) {
    for (Track** link = &first_; *link != nullptr; link = &(*link)->next) {
        if ((*link)->title == title) {
            delete std::exchange(*link, (*link)->next);
            return;
        }
    }
}

std::vector<std::string> Playlist::titles() const {
    std::vector<std::string> all;
    for (const Track* track = first_; track != nullptr; track = track->next) {
        all.push_back(track->title);
    }
    return all;
}
